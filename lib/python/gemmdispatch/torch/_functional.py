"""A linear layer's arithmetic: ours where it is the whole truth, and PyTorch's otherwise."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._C import _are_functorch_transforms_active, _is_any_autocast_enabled
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from .._core import UnsupportedError
from .._matmul import Activation
from ._frozen import Frozen
from ._library import PLAIN_TYPES, TORCH

ACTIVATIONS: dict[str | None, Callable[[Tensor], Tensor]] = {
    None: lambda x: x,
    "relu": F.relu,
    "silu": F.silu,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
}

_kernel = TORCH.core.linear
_is_watching = TORCH.core.is_watching


def linear(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    activation: Activation | None = None,
    accumulate_f16: bool = False,
) -> Tensor:
    """`torch.nn.functional.linear`, and then the activation, in one kernel."""
    check_activation(activation)
    return forward(input, weight, bias, activation, accumulate_f16, True, None)


def check_activation(activation: str | None) -> None:
    if activation not in ACTIVATIONS:
        raise ValueError(f"the activation is {activation!r}, not one of {list(ACTIVATIONS)}")


def forward(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    activation: str | None,
    accumulate_f16: bool,
    transpose: bool,
    frozen: Frozen | None,
) -> Tensor:
    """`transpose` says that the weight is N x K. On a GPU, decoding waits for every line of this."""
    if is_compiling():
        if _belongs_in_graph(x, weight, bias):
            key = None if frozen is None else frozen.key
            return torch.ops.gemmdispatch.linear(x, weight, bias, activation, accumulate_f16, transpose, key)
    elif not (_is_watching(x, weight, bias) or _is_any_autocast_enabled()):
        try:
            operand = weight if frozen is None else frozen.operand_for(weight)
            return _kernel(x, operand, bias, activation, accumulate_f16, transpose)
        except (UnsupportedError, ValueError):
            pass  # PyTorch either takes these operands, or refuses them in the words that its users know
    return _stock(x, weight, bias, activation, transpose)


def _stock(x: Tensor, weight: Tensor, bias: Tensor | None, activation: str | None, transpose: bool) -> Tensor:
    return ACTIVATIONS[activation](F.linear(x, weight if transpose else weight.t(), bias))


def _is_differentiated(*operands: Tensor | None) -> bool:
    """The part of `_is_watching` about derivatives, in Python so that torch.compile can guard on it."""
    if torch.is_grad_enabled() and any(each is not None and each.requires_grad for each in operands):
        return True
    return forward_ad._current_level >= 0 or _are_functorch_transforms_active()


def _belongs_in_graph(x: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    # An exported program must run without Python, and so without our operator.
    return (
        not torch.compiler._is_exporting_flag  # in 2.11, is_exporting() is true of any compilation
        and all(each is None or type(each) in PLAIN_TYPES for each in (x, weight, bias))
        and not _is_differentiated(x, weight, bias)
        and not torch.is_autocast_enabled(x.device.type)
    )


def _run_operator(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    activation: str | None,
    accumulate_f16: bool,
    transpose: bool,
    key: Tensor | None,
) -> Tensor:
    try:
        operand = weight if key is None else Frozen.by_key[int(key)].operand_for(weight)
        return _kernel(x, operand, bias, activation, accumulate_f16, transpose)
    except (UnsupportedError, ValueError):
        return _stock(x, weight, bias, activation, transpose).contiguous()


def _describe_operator(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    activation: str | None,
    accumulate_f16: bool,
    transpose: bool,
    key: Tensor | None,
) -> Tensor:
    y = _stock(x, weight, bias, activation, transpose)
    return y.new_empty(y.shape)


# Not torch.library.custom_op, whose wrappers take longer than a small product.
_OPERATOR = "gemmdispatch::linear"
torch.library.define(
    _OPERATOR,
    "(Tensor x, Tensor weight, Tensor? bias, str? activation, bool accumulate_f16,"
    " bool transpose, Tensor? key) -> Tensor",
)
torch.library.impl(_OPERATOR, "default", _run_operator)
torch.library.register_fake(_OPERATOR, _describe_operator)
