"""How the examples time their rivals."""

import statistics
import time
from collections.abc import Callable, Mapping

import torch


def race(rivals: Mapping[str, Callable[[], object]], *, calls: int, rounds: int) -> dict[str, float]:
    """The median seconds that a call of each rival takes, with the GPU's work included.

    The rivals take turns, in an order that reverses each round, so that a drifting clock favours none.
    The first round only warms up.
    """
    readings: dict[str, list[float]] = {name: [] for name in rivals}
    order = list(rivals)
    for _ in range(1 + rounds):
        for name in order:
            rival = rivals[name]
            start = _clock()
            for _ in range(calls):
                rival()
            readings[name].append((_clock() - start) / calls)
        order.reverse()
    return {name: statistics.median(seconds[1:]) for name, seconds in readings.items()}


def _clock() -> float:
    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        torch.cuda.synchronize()
    return time.perf_counter()


def default_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def describe(device: torch.device) -> str:
    hardware = (
        torch.cuda.get_device_name(device) if device.type == "cuda" else f"{torch.get_num_threads()} threads"
    )
    return f"{hardware}, PyTorch {torch.__version__}"


def relative_error(result: torch.Tensor, reference: torch.Tensor) -> float:
    return float((result.double() - reference.double()).norm() / reference.double().norm())
