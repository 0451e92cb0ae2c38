"""Races gemmdispatch's Linear against compiled nn.Linear on one square f16 product with a bias."""

import argparse
from functools import partial

import torch
from timing import default_device, describe, race, relative_error

import gemmdispatch.torch


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default=default_device())
    parser.add_argument("--size", type=int, default=4096, help="M, N and K")
    parser.add_argument("--dtype", choices=["float16", "bfloat16", "float32"], default="float16")
    parser.add_argument("--calls", type=int, default=20, help="in each round")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--backend", default="inductor", help="for torch.compile")
    options = parser.parse_args()
    size, place = options.size, {"device": options.device, "dtype": getattr(torch, options.dtype)}

    torch.manual_seed(0)
    x = torch.randn(size, size, **place)
    stock = torch.nn.Linear(size, size, **place)
    layers = {"nn.Linear, compiled": torch.compile(stock, backend=options.backend)}
    for sums in ["f32", "f16"] if options.dtype == "float16" else ["f32"]:
        ours = gemmdispatch.torch.Linear(size, size, accumulate_f16=sums == "f16", **place)
        ours.weight, ours.bias = stock.weight, stock.bias
        layers[f"gemmdispatch, {sums} sums"] = ours

    exact = torch.nn.functional.linear(x.double(), stock.weight.double(), stock.bias.double())
    errors = {name: relative_error(layer(x), exact) for name, layer in layers.items()}
    rivals = {name: partial(layer, x) for name, layer in layers.items()}
    times = race(rivals, calls=options.calls, rounds=options.rounds)

    print(f"{size} x {size} x {size} {options.dtype} with a bias; {describe(options.device)}")
    print(f"{'':24}{'µs':>12}{'TFLOP/s':>10}{'relative error':>16}")
    for name, seconds in times.items():
        print(f"{name:24}{seconds * 1e6:12.1f}{2 * size**3 / seconds / 1e12:10.2f}{errors[name]:16.1e}")


if __name__ == "__main__":
    main()
