"""Times calls that are too small for their arithmetic to count, which leaves the cost on the host."""

import argparse
from collections.abc import Callable

import numpy as np
import torch
from timing import default_device, describe, race

import gemmdispatch
import gemmdispatch.torch


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default=default_device())
    parser.add_argument("--calls", type=int, default=500, help="in each round")
    parser.add_argument("--rounds", type=int, default=41)
    options = parser.parse_args()
    dtype = torch.bfloat16 if options.device.type == "cuda" else torch.float32

    a, b, c = np.ones((3, 4, 4), np.float32)
    plan = gemmdispatch.Plan(a, b, c)
    x, y, z = torch.ones(3, 8, 8, device=options.device, dtype=dtype)
    rows = x[None, :1]
    stock = torch.nn.Linear(8, 8, bias=False, device=options.device, dtype=dtype)
    ours = gemmdispatch.torch.Linear(8, 8, bias=False, device=options.device, dtype=dtype)
    rivals: dict[str, Callable[[], object]] = {
        "numpy.matmul(a, b)": lambda: np.matmul(a, b),
        "gemmdispatch.matmul(a, b)": lambda: gemmdispatch.matmul(a, b),
        "gemmdispatch.matmul(a, b, c)": lambda: gemmdispatch.matmul(a, b, c),
        "plan(a, b, c)": lambda: plan(a, b, c),
        "torch.matmul(x, y)": lambda: torch.matmul(x, y),
        "gemmdispatch.matmul(x, y)": lambda: gemmdispatch.matmul(x, y),
        "gemmdispatch.matmul(x, y, z)": lambda: gemmdispatch.matmul(x, y, z),
        "nn.Linear": lambda: stock(rows),
        "gemmdispatch.torch.Linear": lambda: ours(rows),
    }
    print(f"a, b and c are NumPy's, and the rest {dtype} tensors; {describe(options.device)}")
    for name, seconds in race(rivals, calls=options.calls, rounds=options.rounds).items():
        print(f"{name:30}{seconds * 1e6:8.2f} µs")


if __name__ == "__main__":
    main()
