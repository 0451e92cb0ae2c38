"""The gemmdb program of this package, with its results as rows."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

from ._core import Error
from ._libraries import reload
from ._matmul import Plan

# `pandas.DataFrame` takes a list of these.
Row: TypeAlias = dict[str, Any]
File: TypeAlias = str | os.PathLike[str]

_PROGRAM = Path(__file__).parent / "bin" / "gemmdb"
_WRONG_USAGE = 2


def main() -> NoReturn:
    """The `gemmdb` command."""
    # Python ignores these, and the programs of `gemmdb run` would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(_PROGRAM, ["gemmdb", *sys.argv[1:]])


def _text(problem: File | Plan) -> str:
    return problem.problem if isinstance(problem, Plan) else os.fspath(problem)


def _run(subcommand: str, operands: list[str], **options: object) -> list[Row]:
    words = [f"--{name}={value}" for name, value in options.items() if value is not None]
    command = [str(_PROGRAM), subcommand, "--json", *words, *(["--", *operands] if operands else [])]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        cause = done.stderr.strip() or f"gemmdb ended with status {done.returncode}"
        raise ValueError(cause) if done.returncode == _WRONG_USAGE else Error(cause)
    rows: list[Row] = json.loads(done.stdout)
    return rows


def tune(
    *problems: File | Plan,
    budget: float | None = None,
    dtype: str | None = None,
    device: str | None = None,
    threads: int | None = None,
    database: File | None = None,
) -> list[Row]:
    """Finds and stores the fastest config for each problem, and gives a row for each.

    A problem is text such as "1024,1024,1024,1,f32", a Plan, or a workload's file. `budget` is in seconds,
    for all of them together. `dtype` is for rows that name no type. The device is by default
    the first Plan's, or else the CPU.
    """
    device = device or next((each.device for each in problems if isinstance(each, Plan)), None)
    texts = [_text(each) for each in problems]
    seconds = None if budget is None else f"{budget:f}s"
    try:
        return _run(
            "tune",
            texts,
            budget=seconds,
            dtype=dtype,
            device=device,
            threads=threads,
            db=database,
        )
    finally:
        reload()  # a run that fails keeps what it finished


def query(
    problem: str | Plan,
    *,
    device: str | None = None,
    threads: int | None = None,
    database: File | None = None,
) -> list[Row]:
    """The config that the problem gets, with a row for each local or stored device that has an answer."""
    return _run("query", [_text(problem)], device=device, threads=threads, db=database)


def sweep(
    *,
    device: str | None = None,
    runs: int | None = None,
    baseline: str | None = None,
    plot: File | None = None,
    database: File | None = None,
    **axes: int | str | Iterable[int | str],
) -> list[Row]:
    """Times every combination of the axes' values, and gives a row for each.

    An axis, such as `size=[512, 1024]` or `dtype="f16"`, is the option of `gemmdb sweep` of that name.
    """
    lists = {
        name: ",".join(map(str, values))
        if isinstance(values, Iterable) and not isinstance(values, str)
        else values
        for name, values in axes.items()
    }
    return _run("sweep", [], device=device, runs=runs, baseline=baseline, plot=plot, db=database, **lists)
