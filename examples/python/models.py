"""Times distilgpt2's decoding and all-MiniLM-L6-v2's embedding on the CPU, stock and with gemmdispatch.

The models come from Hugging Face. The exit status is 1 if the f32 tokens or embeddings differ from stock.
"""

import argparse
import copy
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
import transformers
from timing import describe, race, relative_error
from torch import Tensor, nn

from gemmdispatch.torch import freeze, optimize

TEXT = "No single matrix kernel is the fastest for every shape, so this library measures them all. "


def variants(stock: nn.Module) -> dict[str, nn.Module]:
    def optimized() -> nn.Module:
        model = copy.deepcopy(stock)
        optimize(model)
        return model

    return {
        "stock": stock,
        "optimized": optimized(),
        "frozen": freeze(optimized()),
        "frozen to f16": freeze(optimized(), torch.float16),
    }


@contextmanager
def timing_linear_layers(model: nn.Module) -> Iterator[list[float]]:
    """The list gets the negated start and the end of each layer's call, so its sum is their seconds."""
    marks: list[float] = []
    with ExitStack() as hooks:
        for layer in model.modules():
            if isinstance(layer, nn.Linear | transformers.pytorch_utils.Conv1D):
                hooks.enter_context(
                    layer.register_forward_pre_hook(lambda *_: marks.append(-time.perf_counter()))
                )
                hooks.enter_context(layer.register_forward_hook(lambda *_: marks.append(time.perf_counter())))
        yield marks


def compare(
    title: str,
    models: dict[str, nn.Module],
    job: Callable[[Any], Tensor],
    *,
    per: int,
    calls: int,
    rounds: int,
) -> bool:
    """Prints the time of a job, divided by `per`, and says whether the f32 results agree."""
    totals = race({name: partial(job, model) for name, model in models.items()}, calls=calls, rounds=rounds)

    # The hooks cost time, so the layers are timed in a race of their own.
    readings: dict[str, list[float]] = {name: [] for name in models}

    def time_layers(name: str) -> None:
        with timing_linear_layers(models[name]) as marks:
            job(models[name])
        readings[name].append(sum(marks))

    race({name: partial(time_layers, name) for name in models}, calls=calls, rounds=rounds // 2 + 1)
    layers = {name: statistics.median(seconds) for name, seconds in readings.items()}

    print(f"\n{title}\n{'':15}{'ms':>9}{'speed-up':>10}{'linear ms':>11}{'speed-up':>10}  against stock")
    expected, agree = job(models["stock"]), True
    for name, model in models.items():
        result = job(model)
        if result.is_floating_point():
            error = relative_error(result, expected)
            same, verdict = error < 1e-5, f"error {error:.0e}"
        else:
            same = torch.equal(result, expected)
            verdict = "the same tokens" if same else "other tokens"
        agree &= same or name.endswith("f16")
        whole = f"{totals[name] / per * 1e3:9.2f}{totals['stock'] / totals[name]:10.2f}"
        linear = f"{layers[name] / per * 1e3:11.2f}{layers['stock'] / layers[name]:10.2f}"
        print(f"{name:15}{whole}{linear}  {verdict}", flush=True)
    return agree


def decode(tokens: int, rounds: int) -> bool:
    name = "distilbert/distilgpt2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    models = variants(transformers.AutoModelForCausalLM.from_pretrained(name))
    prompt = tokenizer("The fastest way to", return_tensors="pt")
    settings = {"min_new_tokens": tokens, "max_new_tokens": tokens, "pad_token_id": tokenizer.eos_token_id}

    def generate(model: Any) -> Tensor:
        return model.generate(**prompt, **settings, do_sample=False)

    title = f"distilgpt2: generate() of {tokens} tokens, for each token"
    return compare(title, models, generate, per=tokens, calls=1, rounds=rounds)


def embed(batches: list[str], rounds: int) -> bool:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    models = variants(transformers.AutoModel.from_pretrained(name))

    def embedding(inputs: dict[str, Tensor], model: nn.Module) -> Tensor:
        return model(**inputs).last_hidden_state.mean(1)

    agree = True
    for batch in batches:
        texts, length = map(int, batch.split("x"))
        inputs = tokenizer([TEXT * length] * texts, truncation=True, max_length=length, return_tensors="pt")
        calls = max(1, 256 // (texts * length))
        title = f"all-MiniLM-L6-v2: {texts} x {length} tokens"
        agree &= compare(title, models, partial(embedding, inputs), per=1, calls=calls, rounds=rounds)
    return agree


@torch.inference_mode()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=32, help="to generate; 0 leaves distilgpt2 out")
    parser.add_argument("--embed", nargs="*", default=["1x16", "1x128", "32x128"], metavar="TEXTSxTOKENS")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()

    print(describe(torch.device("cpu")))
    decoding_agrees = options.tokens == 0 or decode(options.tokens, options.rounds)
    embedding_agrees = not options.embed or embed(options.embed, options.rounds)
    return 0 if decoding_agrees and embedding_agrees else 1


if __name__ == "__main__":
    sys.exit(main())
