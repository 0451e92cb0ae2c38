"""Decodes with a Llama-style model of random weights: stock PyTorch against gemmdispatch.torch.optimize.

On a GPU each is timed eagerly and as a CUDA graph. The exit status is 1 if the logits disagree.
"""

import argparse
import copy
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from timing import default_device, describe, race, relative_error
from torch import Tensor, nn

import gemmdispatch.torch


@dataclass
class Shape:
    layers: int
    width: int
    hidden: int
    heads: int
    kv_heads: int
    vocabulary: int

    @property
    def head(self) -> int:
        return self.width // self.heads


SHAPES = {
    "8b": Shape(32, 4096, 14336, 32, 8, 128256),
    "1b": Shape(16, 2048, 8192, 32, 8, 128256),
    "tiny": Shape(2, 128, 352, 4, 2, 1000),
}
CONTEXT = 128  # tokens in the cache, of which each step writes the last


def normalize(x: Tensor) -> Tensor:
    return F.rms_norm(x, x.shape[-1:], eps=1e-5)


class Block(nn.Module):
    def __init__(self, shape: Shape, linear: Callable[[int, int], nn.Linear]) -> None:
        super().__init__()
        self.head = shape.head
        self.query, self.output = linear(shape.width, shape.width), linear(shape.width, shape.width)
        self.key, self.value = (linear(shape.width, shape.kv_heads * shape.head) for _ in range(2))
        self.gate, self.up = linear(shape.width, shape.hidden), linear(shape.width, shape.hidden)
        self.down = linear(shape.hidden, shape.width)

    def forward(self, x: Tensor, cache: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        def rotate(heads: Tensor) -> Tensor:
            return heads * cos + heads.roll(self.head // 2, -1) * sin

        h = normalize(x)
        q, k, v = (each(h).view(len(x), -1, 1, self.head) for each in (self.query, self.key, self.value))
        keys, values = cache
        keys[:, :, -1:], values[:, :, -1:] = rotate(k), v
        attended = F.scaled_dot_product_attention(rotate(q), keys, values, enable_gqa=True)
        x = x + self.output(attended.reshape(x.shape))
        h = normalize(x)
        return x + self.down(F.silu(self.gate(h)) * self.up(h))


class Decoder(nn.Module):
    def __init__(self, shape: Shape, dtype: torch.dtype) -> None:
        super().__init__()
        linear = partial(nn.Linear, bias=False, dtype=dtype)
        self.embedding = nn.Embedding(shape.vocabulary, shape.width, dtype=dtype)
        self.blocks = nn.ModuleList(Block(shape, linear) for _ in range(shape.layers))
        self.logits = linear(shape.width, shape.vocabulary)
        angles = (CONTEXT - 1) * 500000 ** -(torch.arange(0, shape.head, 2) / shape.head)
        self.cos = torch.cat([angles.cos(), angles.cos()]).to(dtype)
        self.sin = torch.cat([-angles.sin(), angles.sin()]).to(dtype)

    def forward(self, tokens: Tensor, caches: Tensor) -> Tensor:
        """Computes in the type of the caches."""
        x = self.embedding(tokens).to(caches.dtype)
        for block, cache in zip(self.blocks, caches, strict=True):
            x = block(x, cache, self.cos, self.sin)
        return self.logits(normalize(x))


class WideLinear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight.to(x.dtype))


def sharing_weights(model: Decoder) -> Decoder:
    return copy.deepcopy(model, {id(each): each for each in model.parameters()})


def captured(step: Callable[[], Tensor]) -> Callable[[], Tensor]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = step()

    def replay() -> Tensor:
        graph.replay()
        return logits

    return replay


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default=default_device())
    parser.add_argument("--model", choices=SHAPES, help="by default 8b on a GPU, and tiny on the CPU")
    parser.add_argument("--dtype", choices=["bfloat16", "float16"], default="bfloat16")
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 16])
    parser.add_argument("--steps", type=int, default=4, help="in each round")
    parser.add_argument("--rounds", type=int, default=21)
    options = parser.parse_args()
    on_gpu, dtype = options.device.type == "cuda", getattr(torch, options.dtype)
    model = options.model or ("8b" if on_gpu else "tiny")
    shape = SHAPES[model]

    torch.manual_seed(0)
    with options.device:
        stock = Decoder(shape, dtype)
    ours, wide = sharing_weights(stock), sharing_weights(stock)
    print(f"{model} in {options.dtype}; {describe(options.device)}; {gemmdispatch.torch.optimize(ours)}")
    for layer in wide.modules():
        if isinstance(layer, nn.Linear):
            layer.__class__ = WideLinear

    print("batch  mode   stock ms   ours ms  speed-up  errors against f32 (stock, ours)")
    agree = True
    for batch in options.batch:
        tokens = torch.randint(shape.vocabulary, (batch, 1), device=options.device)
        size = (shape.layers, 2, batch, shape.kv_heads, CONTEXT, shape.head)
        caches = torch.randn(size, dtype=dtype, device=options.device)
        reference = wide(tokens, caches.float())
        steps: dict[str, Callable[[], Tensor]] = {
            "stock": partial(stock, tokens, caches),
            "ours": partial(ours, tokens, caches),
        }
        for mode in ["eager", "graph"] if on_gpu else ["eager"]:
            if mode == "graph":
                steps = {name: captured(step) for name, step in steps.items()}
            stock_error, our_error = (relative_error(step(), reference) for step in steps.values())
            agree &= our_error <= 1.5 * stock_error
            stock_time, our_time = race(steps, calls=options.steps, rounds=options.rounds).values()
            times = f"{stock_time * 1e3:11.3f}{our_time * 1e3:10.3f}{stock_time / our_time:10.3f}"
            print(f"{batch:5}  {mode}{times}  {stock_error:.1e}, {our_error:.1e}", flush=True)
    print("The logits agree." if agree else "The logits DISAGREE.")
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
