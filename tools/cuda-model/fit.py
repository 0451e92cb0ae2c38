#!/usr/bin/env python3
"""Fits the CUDA cost model's constants, those written `1.5_fit`, to what `gemmdb tune` timed on an H100.

Needs NumPy, SciPy and a finished build with CUDA. Every fifth problem is held out, and scored apart.
"""

import argparse
import ctypes
import itertools
import re
import sqlite3
import subprocess
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares  # type: ignore

Floats = NDArray[np.float64]

ROOT = Path(__file__).resolve().parents[2]
CONSTANT = re.compile(r"\b(\d[\d.]*)_fit\b")
SOURCES = [p for p in sorted((ROOT / "lib/backends/cuda").rglob("*.cc")) if CONSTANT.search(p.read_text())]
LOSS_PENALTY = 3  # time lost to cuBLASLt's first choice counts this many more times than a gain missed
REGRET = 10  # how much the time that a choice loses counts, beside the squared errors of estimates
BLUR = 0.03  # of log estimates: makes the choice among them smooth enough to differentiate


def compile_model(build: Path) -> ctypes.CDLL:
    """The estimates, with their constants read from the array `fitted`."""
    folder = build / "cuda-model"
    folder.mkdir(exist_ok=True)
    numbers = itertools.count()
    files = [Path(__file__).with_name("model.cc")]
    for source in SOURCES:
        files.append(folder / source.name)
        text = CONSTANT.sub(lambda _: f"fitted[{next(numbers)}]", source.read_text())
        files[-1].write_text("inline double fitted[512];\n" + text)
    toolkit = re.findall(r"CUDAToolkit_BIN_DIR:PATH=(.*)/bin", (build / "CMakeCache.txt").read_text())[0]
    flags = ["-std=c++20", "-O1", "-fPIC", f"-I{ROOT}/lib", f"-I{toolkit}/include"]
    objects = [folder / f"{file.stem}.o" for file in files]
    for file, output in zip(files, objects, strict=True):
        subprocess.run(["c++", *flags, "-c", file, "-o", output], check=True)
    objects += build.glob("lib/backends/cuda/**/*.cu.o")
    objects += [next(build.rglob(f"libgd_{name}.a")) for name in ("cuda_lt", "cuda_planning", "core")]
    libraries = [f"-L{toolkit}/lib64", f"-Wl,-rpath,{toolkit}/lib64", "-lcublasLt", "-lcudart_static"]
    abseil = subprocess.check_output(["pkg-config", "--libs", "absl_statusor"], text=True).split()
    subprocess.run(["c++", "-shared", *objects, *libraries, *abseil, "-o", folder / "model.so"], check=True)
    model = ctypes.CDLL(str(folder / "model.so"))
    model.add_timing.restype = ctypes.c_bool
    return model


def read_timings(databases: list[Path]) -> dict[tuple[str, str], float]:
    times = defaultdict(list)
    for path in databases:
        rows = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True).execute(
            "SELECT problem, config, time_ms FROM measurements JOIN devices ON devices.id = device "
            "WHERE name LIKE '%H100%' AND backend = 'cuda' AND source = 'gemmdb'"
        )
        for problem, config, ms in rows:
            times[problem, config].append(ms * 1000)
    return {key: float(np.median(times[key])) for key in sorted(times)}


class Fit:
    """Times, estimates and constants are all logarithms. Rows are sorted by problem."""

    def __init__(self, model: ctypes.CDLL, timings: dict[tuple[str, str], float]) -> None:
        self.model = model
        self.rows = [(p, c) for p, c in timings if model.add_timing(p.encode(), c.encode())]
        self.times = np.log([timings[row] for row in self.rows])
        self.problems, self.starts, self.problem = np.unique(
            [p for p, _ in self.rows], return_index=True, return_inverse=True
        )
        self.regret_weight = 0
        self.held_out = np.array([zlib.crc32(p.encode()) % 5 == 0 for p in self.problems])
        self.gap = self.times - np.minimum.reduceat(self.times, self.starts)[self.problem]
        self.peer = np.log([timings.get((p, "CublasLt"), np.inf) for p in self.problems])
        self.start = np.log([float(c) for source in SOURCES for c in CONSTANT.findall(source.read_text())])
        self.constants = np.ctypeslib.as_array((ctypes.c_double * 512).in_dll(model, "fitted"))
        self.base = self.estimates(self.start)
        self.affected = [
            np.flatnonzero(self.estimates(self.start + step) != self.base) for step in np.eye(len(self.start))
        ]

    def estimates(self, constants: Floats, only: NDArray[np.int64] | None = None) -> Floats:
        """Of all rows, or of `only` with the others as in `base`."""
        self.constants[: len(constants)] = np.exp(constants)
        which = np.arange(len(self.rows)) if only is None else only
        us = np.empty(len(self.rows)) if only is None else np.exp(self.base)
        self.model.estimate(which.ctypes, ctypes.c_int64(len(which)), us.ctypes)
        return np.log(us)

    def weighted_mean(self, values: Floats, weights: Floats) -> Floats:
        return np.add.reduceat(values * weights, self.starts) / np.add.reduceat(weights, self.starts)

    def residuals(self, constants: Floats, estimates: Floats) -> Floats:
        # Near the fastest config the order matters most, so an error that a problem's rows share counts less.
        weights = 0.15 + np.exp(-self.gap / 0.25)
        errors = estimates - self.times
        errors = weights * (errors - 0.6 * self.weighted_mean(errors, weights)[self.problem])
        chances = np.exp((np.minimum.reduceat(estimates, self.starts)[self.problem] - estimates) / BLUR)
        cost = self.gap + LOSS_PENALTY * np.maximum(self.times - self.peer[self.problem], 0)
        regret = np.sqrt(self.regret_weight * (self.weighted_mean(cost, chances) + 0.01))
        train = ~self.held_out
        return np.concatenate([errors[train[self.problem]], regret[train], 0.1 * (constants - self.start)])

    def jacobian(self, constants: Floats, step: float = 1e-4) -> Floats:
        self.base = self.estimates(constants)
        here = self.residuals(constants, self.base)
        moved = constants + step * np.eye(len(constants))
        pairs = zip(moved, self.affected, strict=True)
        return np.array([self.residuals(x, self.estimates(x, rows)) - here for x, rows in pairs]).T / step

    def solve(self) -> Floats:
        """Times first: a choice that is far from changing gives the solver no slope to follow."""
        constants = self.start
        for weight in (0, REGRET):
            self.regret_weight = weight
            constants = least_squares(
                lambda x: self.residuals(x, self.estimates(x)), constants, self.jacobian, max_nfev=30
            ).x
        return constants

    def chosen(self, constants: Floats) -> NDArray[np.intp]:
        return np.lexsort((self.estimates(constants), self.problem))[self.starts]

    def score(self, constants: Floats) -> str:
        rows = self.chosen(constants)
        share, over_peer = np.exp(-self.gap[rows]), np.exp(self.peer - self.times[rows])
        return "; ".join(
            f"{name}: {np.exp(np.log(share[part]).mean()):.1%} of the best guess's speed, "
            f"{(over_peer[part] < 0.98).sum()} of {part.sum()} under 0.98 of cuBLASLt's"
            for name, part in (("fitted on", ~self.held_out), ("held out", self.held_out))
        )


def write_constants(constants: Floats) -> None:
    texts = (np.format_float_positional(c, 3, fractional=False, trim="-") for c in np.exp(constants))
    for source in SOURCES:
        source.write_text(CONSTANT.sub(lambda _: f"{next(texts)}_fit", source.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="+", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--write", action="store_true", help="put the new constants in the sources")
    arguments = parser.parse_args()
    timings = read_timings(arguments.databases)
    if not timings:
        parser.error("the databases hold no timings of an H100")
    fit = Fit(compile_model(arguments.build.resolve()), timings)
    print("before,", fit.score(fit.start))
    constants = fit.solve()
    print("after,", fit.score(constants))
    if arguments.write:
        write_constants(constants)


if __name__ == "__main__":
    main()
