"""Ordinary NumPy jobs, with their times. Run it as it is, and then under `gemmdb run --`."""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Job = Callable[[], object]
generator = np.random.default_rng(0)


def random(*shape: int, dtype: type[np.floating[Any]] = np.float64) -> Any:
    return generator.uniform(-1, 1, shape).astype(dtype)


def network(rows: int) -> Job:
    """Six layers of 768 by 768."""
    x, weights = random(rows, 768, dtype=np.float32), random(6, 768, 768, dtype=np.float32) / 16

    def job() -> object:
        y = x
        for weight in weights:
            y = np.maximum(y @ weight.T, 0)
        return y

    return job


def nearest_centres() -> Job:
    points, centres = random(20_000, 48, dtype=np.float32), random(10, 48, dtype=np.float32)
    return lambda: (points @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)


def product(*shapes: tuple[int, ...]) -> Job:
    a, b = (random(*shape) for shape in shapes)
    return lambda: a @ b


def least_squares() -> Job:
    """GEMM and GEMV, between calls that stay with NumPy's BLAS and its threads: SYRK and LAPACK."""
    x, mixing, y = random(1000, 200), random(200, 200), random(1000)

    def job() -> object:
        features = x @ mixing
        return np.linalg.solve(features.T @ features, features.T @ y)

    return job


JOBS: dict[str, Job] = {
    "a network, 1 row": network(1),
    "a network, 8 rows": network(8),
    "a network, 256 rows": network(256),
    "the nearest of 10 centres": nearest_centres(),
    "10,000 stacked 3x3": product((10_000, 3, 3), (10_000, 3, 3)),
    "1000x1000 f64": product((1000, 1000), (1000, 1000)),
    "least squares, mixed calls": least_squares(),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.3, help="for each job")
    seconds = parser.parse_args().seconds
    for name, job in JOBS.items():
        times: list[float] = []
        while len(times) < 3 or sum(times) < seconds:
            start = time.perf_counter()
            job()
            times.append(time.perf_counter() - start)
        print(f"{name:30}{statistics.median(times) * 1e6:10.0f} µs")


if __name__ == "__main__":
    main()
