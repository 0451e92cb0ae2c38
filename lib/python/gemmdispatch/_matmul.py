"""matmul, plans and packed weights."""

import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from ._core import Context, UnsupportedError, Weights, make_shortcut
from ._libraries import NUMPY, Array, DType, Library, cores_by_type, library_of

Activation: TypeAlias = Literal["relu", "silu", "gelu", "gelu_tanh"]
Precision: TypeAlias = Literal["acc=f16", "tf32"]
_Function = TypeVar("_Function", bound=Callable[..., Any])


def _with_shortcut(general: _Function) -> _Function:
    """Puts the built-in function of shortcut.cc in its place, with its signature and documentation."""
    parameters = inspect.signature(general).parameters.values()
    signature = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return make_shortcut(general, cores_by_type, f"matmul{signature}\n--\n\n{inspect.getdoc(general)}")


@_with_shortcut
def matmul(
    a: Array,
    b: Array | Weights,
    /,
    out: Array | None = None,
    *,
    dtype: DType | None = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    bias: Array | None = None,
    activation: Activation | None = None,
    row_scale: Array | None = None,
    column_scale: Array | None = None,
    precision: Precision | None = None,
    context: Context | None = None,
) -> Array:
    """activation(alpha * row_scale * column_scale * (a @ b) + beta * out + bias), in one pass.

    Shapes, broadcasting and result types are those of `numpy.matmul`. The result is a tensor if `a` is
    PyTorch's, and otherwise a NumPy array. The scales are for 8-bit operands.
    """
    library = library_of(a)
    try:
        return library.core.multiply(
            a, b, out, dtype, alpha, beta, bias, activation, row_scale, column_scale, precision, context, None
        )
    except UnsupportedError:
        pass

    # The rest is for operands that no kernel takes as they are.
    if isinstance(a, Weights):
        raise TypeError("packed weights can stand only for b")
    if out is not None and not hasattr(out, "__dlpack__"):
        raise TypeError(f"out is a {type(out).__name__}, not an array")
    a, b = _readable(library, a), _readable(library, b)
    target = None if out is None else library.as_array(out)
    if dtype is None:
        dtype = a.dtype if isinstance(b, Weights) else library.promote(a.dtype, b.dtype)
        dtype = dtype if target is None else library.promote(dtype, target.dtype)
    if beta != 0 and target is None:
        raise ValueError("beta scales `out`, which is not given")
    start = library.copy(target, dtype) if beta != 0 else None
    bias = _vector(library, bias, dtype)
    scales = [_vector(library, scale, library.float32) for scale in (row_scale, column_scale)]
    is_scaled = row_scale is not None or column_scale is not None

    def multiply(a: Array, b: Array | Weights) -> Array:
        return library.core.multiply(
            a, b, start, dtype, alpha, beta, bias, activation, *scales, precision, context, None
        )

    def convert_and_multiply() -> Array:
        if is_scaled or isinstance(b, Weights):
            return multiply(a, b)
        with suppress(UnsupportedError):
            return multiply(a, b)
        left, right = (each if each.dtype == dtype else library.copy(each, dtype) for each in (a, b))
        is_plain = alpha == 1 and beta == 0 and bias is None and activation is None
        return left @ right if is_plain and not library.is_real_float(dtype) else multiply(left, right)

    result = convert_and_multiply()
    if target is None:
        return result
    if tuple(target.shape) != tuple(result.shape):
        raise ValueError(f"out is {tuple(target.shape)}, but the product is {tuple(result.shape)}")
    library.store(target, result)
    return out


def _readable(library: Library, operand: Any) -> Any:
    if isinstance(operand, Weights):
        return operand
    array = library.as_array(operand)
    return array if library.core.takes_in_place(array) else library.copy(array, array.dtype)


def _vector(library: Library, vector: Array | None, dtype: DType) -> Array | None:
    return None if vector is None else library.copy(library.as_array(vector), dtype)


class Plan:
    """A `matmul` that is bound to its kernel, and says which that is.

    The arrays given here stand for those of later calls, whose types, shapes and strides must be the same.
    Nothing is converted: an operand that `matmul` would copy raises `UnsupportedError`.
    """

    problem: str
    config: str
    source: Literal["measured", "imported", "predicted", "default"]
    reason: str
    workspace_bytes: int
    device: str

    def __init__(
        self,
        a: Array,
        b: Array | Weights,
        /,
        out: Array | None = None,
        *,
        dtype: DType | None = None,
        beta: float = 0.0,
        bias: Array | None = None,
        activation: Activation | None = None,
        row_scale: Array | None = None,
        column_scale: Array | None = None,
        precision: Precision | None = None,
        context: Context | None = None,
    ) -> None:
        self._library = library_of(a)
        self._fixed = (dtype, beta, activation, precision, context)
        self._plan = self._library.core.plan(
            a, b, out, dtype, 1.0, beta, bias, activation, row_scale, column_scale, precision, context, None
        )
        facts = self._plan.describe()
        self.problem, self.config, self.source, self.reason, self.workspace_bytes, self.device = facts

    def __call__(
        self,
        a: Array,
        b: Array | Weights,
        /,
        out: Array | None = None,
        *,
        alpha: float = 1.0,
        bias: Array | None = None,
        row_scale: Array | None = None,
        column_scale: Array | None = None,
    ) -> Array:
        dtype, beta, activation, precision, context = self._fixed
        library, plan = self._library, self._plan
        return library.core.multiply(
            a, b, out, dtype, alpha, beta, bias, activation, row_scale, column_scale, precision, context, plan
        )

    def __repr__(self) -> str:
        return f"<Plan {self.problem}: {self.config} ({self.source})>"


def pack(b: Array, /, *, a_dtype: DType | None = None, context: Context | None = None) -> Weights:
    """Rearranges a K x N matrix on the CPU, to stand for it in any number of products.

    `a_dtype` is the type of the left operands, by default that of `b`.
    """
    library = library_of(b)
    return library.core.pack(_readable(library, b), a_dtype, context)


def load_weights(path: str | os.PathLike[str], /, *, context: Context | None = None) -> Weights:
    """Maps a file that holds `Weights.tobytes()`. The file must not change while the weights are in use."""
    return NUMPY.core.map(np.memmap(path, dtype=np.uint8, mode="r"), context)
