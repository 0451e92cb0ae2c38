"""The packed copy of a layer's weight."""

from typing import ClassVar
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from .._core import Weights
from .._matmul import pack


class Frozen:
    # A compiled graph takes only tensors, so it is given `key` and finds the copy here.
    by_key: ClassVar[WeakValueDictionary[int, "Frozen"]] = WeakValueDictionary()

    def __init__(self, weight: Tensor, transpose: bool, dtype: torch.dtype | None) -> None:
        self._weight, self._transpose, self._dtype = weight, transpose, dtype
        self._pack()
        self.key = torch.tensor(id(self), device="cpu")
        self.by_key[id(self)] = self

    def operand_for(self, weight: Tensor) -> Tensor | Weights:
        """The copy, unless another tensor stands in for the weight, as in `torch.func.functional_call`."""
        if weight is not self._weight:
            return weight
        if self._version is not None and self._version != weight._version:
            self._pack()
        return self._packed

    def _pack(self) -> None:
        weight = self._weight
        matrix = weight.detach().t() if self._transpose else weight.detach()
        self._packed = pack(matrix.to(self._dtype or weight.dtype), a_dtype=weight.dtype)
        # PyTorch counts a tensor's edits, except one that was made in inference mode.
        self._version = None if weight.is_inference() else weight._version
