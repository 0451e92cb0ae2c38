"""What the tests of PyTorch share. Importing this skips a file where PyTorch is absent."""

from contextlib import contextmanager
from unittest import mock

import pytest

torch = pytest.importorskip("torch", minversion="2.11")
F = torch.nn.functional

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
each_float = pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)

ACTIVATIONS = {
    None: lambda x: x,
    "relu": lambda x: x.clamp(min=0),
    "silu": lambda x: x * x.sigmoid(),
    "gelu": lambda x: F.gelu(x),
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
}

torch.manual_seed(0)


def exact_linear(x, weight, bias=None, activation=None):
    """In f64 on the CPU."""
    x, weight = x.detach().cpu().double(), weight.detach().cpu().double()
    return ACTIVATIONS[activation](x @ weight.mT + (0 if bias is None else bias.detach().cpu().double()))


def exact_output(layer, x):
    return exact_linear(x, layer.weight, layer.bias, layer.activation)


def assert_rounds(result, exact, slack=2e-5):
    """Each element is `exact` rounded to the result's type, give or take `slack` of the largest."""
    assert result.shape == exact.shape
    largest = exact.abs().max().item() if exact.numel() else 0
    tolerances = {"rtol": torch.finfo(result.dtype).eps, "atol": slack * largest}
    torch.testing.assert_close(result.detach().cpu().double(), exact, **tolerances)


@contextmanager
def only_our_kernels():
    """No gradients, and a failure if a layer leaves its work to PyTorch."""
    with torch.no_grad(), mock.patch.object(F, "linear", side_effect=AssertionError("PyTorch's linear ran")):
        yield
