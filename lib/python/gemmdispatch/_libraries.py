"""The array libraries whose operands we take, and how each converts those that no kernel reads in place."""

import sys
from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np

from . import _core

# A NumPy array, a PyTorch tensor, or any object with `__dlpack__`.
Array: TypeAlias = Any
DType: TypeAlias = Any

_in_use: list[_core.Library] = []


class Library(ABC):
    float32: DType

    def __init__(self, core: _core.Library) -> None:
        self.core = core
        _in_use.append(core)

    @abstractmethod
    def as_array(self, value: object) -> Array:
        """Copies only what is no array yet."""

    @abstractmethod
    def copy(self, array: Array, dtype: DType) -> Array:
        """A dense copy of that type."""

    @abstractmethod
    def store(self, out: Array, result: Array) -> None: ...

    @abstractmethod
    def promote(self, first: DType, second: DType) -> DType: ...

    @abstractmethod
    def is_real_float(self, dtype: DType) -> bool: ...


class _NumPy(Library):
    float32 = np.float32

    def as_array(self, value: Any) -> Array:
        is_foreign = not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__")
        if is_foreign and hasattr(value, "is_neg") and value.is_neg():
            raise ValueError("a lazily negated tensor cannot be read as an array: call its resolve_neg()")
        return np.from_dlpack(value) if is_foreign else np.asarray(value)

    def copy(self, array: Array, dtype: DType) -> Array:
        return array.astype(np.dtype(dtype).newbyteorder("="), order="C", casting="same_kind")

    def store(self, out: Array, result: Array) -> None:
        np.copyto(out, result, casting="same_kind")

    def promote(self, first: DType, second: DType) -> DType:
        return np.promote_types(first, second)

    def is_real_float(self, dtype: DType) -> bool:
        return np.dtype(dtype).type in (np.float16, np.float32, np.float64)


NUMPY = _NumPy(_core.Library.numpy())
_by_type: dict[type, Library] = {}
cores_by_type: dict[type, _core.Library] = {}


def library_of(array: object) -> Library:
    library = _by_type.get(type(array))
    if library is None:
        library = NUMPY
        if "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor):
            from .torch._library import TORCH

            library = TORCH
        _by_type[type(array)] = library
        cores_by_type[type(array)] = library.core
    return library


def reload() -> None:
    """Has the calls that name no context read the database again. `tune` does this itself."""
    for core in _in_use:
        core.reload()
