"""The programs of examples/python, at small sizes."""

import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def example(monkeypatch, capsys):
    """Runs one to success, and gives its output."""
    pytest.importorskip("tensors")
    monkeypatch.syspath_prepend(ROOT / "examples/python")

    def run(name, arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments.split()])
        assert not runpy.run_path(str(ROOT / "examples/python" / name))["main"]()
        return capsys.readouterr().out

    return run


def require_model(name):
    transformers = pytest.importorskip("transformers")
    try:
        transformers.AutoConfig.from_pretrained(name)
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")


def test_linear(example):
    output = example("linear.py", "--size 96 --calls 1 --rounds 1")
    errors = dict(re.findall(r"gemmdispatch, (\w+) sums .* (\S+)", output))
    assert float(errors["f32"]) < 3e-4
    assert float(errors["f16"]) < 3e-3


def test_decoder(example):
    output = example("decoder.py", "--model tiny --steps 1 --rounds 1")
    assert "15 layers swapped" in output
    assert "The logits agree" in output


def test_overhead(example):
    assert example("overhead.py", "--calls 1 --rounds 1").count("µs") == 9


def test_plain_numpy(example):
    assert example("plain_numpy.py", "--seconds 0").count("µs") == 7


def test_distilgpt2_generates_the_same_tokens(example):
    require_model("distilbert/distilgpt2")
    assert example("models.py", "--tokens 8 --embed --rounds 1").count("the same tokens") == 4


def test_minilm_gives_the_same_embeddings(example):
    require_model("sentence-transformers/all-MiniLM-L6-v2")
    output = example("models.py", "--tokens 0 --embed 3x100 --rounds 1")
    _, live, frozen, rounded = map(float, re.findall(r"error (\S+)", output))
    assert max(live, frozen) < 1e-5 < rounded < 3e-3
