"""PyTorch's tensors as operands."""

import torch

from .. import _core
from .._libraries import Array, DType, Library
from . import _facts

PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)


class _Torch(Library):
    float32 = torch.float32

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
