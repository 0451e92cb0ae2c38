"""PyTorch's tensors as operands."""

import torch
from torch import is_grad_enabled
from torch._C import _are_functorch_transforms_active, _is_tracing, _len_torch_dispatch_stack
from torch.autograd import forward_ad

from .. import _core
from .._libraries import Array, DType, Library
from . import _facts

PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)


def is_differentiated(*operands: object) -> bool:
    """Whether a derivative may be asked of a result of these. Our kernels record none."""
    if is_grad_enabled() and any(isinstance(each, torch.Tensor) and each.requires_grad for each in operands):
        return True
    return forward_ad._current_level >= 0 or _are_functorch_transforms_active()


def is_traced() -> bool:
    """Whether PyTorch is recording its operators. It would miss a call of ours."""
    return _is_tracing() or _len_torch_dispatch_stack() > 0


class _Torch(Library):
    float32 = torch.float32

    def admit(self, out: Array | None, *inputs: object) -> None:
        if is_differentiated(out, *inputs) or is_traced():
            raise _core.Error(
                "matmul gives no gradients and cannot be traced: call it under torch.no_grad() and outside "
                "any transform, or use gemmdispatch.torch.linear"
            )
        if isinstance(out, torch.Tensor):
            torch.autograd.graph.increment_version(out)  # so that a backward pass which saved it objects

    def as_array(self, value: object) -> Array:
        tensor = torch.as_tensor(value)
        if type(tensor) not in PLAIN_TYPES:
            raise _core.UnsupportedError(f"an operand is a {type(tensor).__name__}, not a plain tensor")
        return tensor

    def copy(self, array: Array, dtype: DType) -> Array:
        if not torch.can_cast(array.dtype, dtype):
            raise TypeError(f"{array.dtype} cannot be cast to {dtype}")
        return array.to(dtype, memory_format=torch.contiguous_format, copy=True)

    def store(self, out: Array, result: Array) -> None:
        out.copy_(self.copy(result, out.dtype))

    def promote(self, first: DType, second: DType) -> DType:
        return (
            second if first.itemsize == 1 and first.is_floating_point else torch.promote_types(first, second)
        )

    def is_real_float(self, dtype: DType) -> bool:
        return bool(dtype.is_floating_point)


TORCH = _Torch(_core.Library.torch(_facts))
