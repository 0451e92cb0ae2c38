"""The layers and functions of torch-cublas-hgemm, under their own names.

Each computes `activation(a @ b.T + bias)` in f16 with f16 sums allowed. Other types are cast to f16 and back.
"""

import torch
from torch import Tensor

from .._matmul import Activation, matmul
from ._functional import linear
from ._layers import Linear

__all__ = [
    "CublasLinear",
    "CublasLinearGelu",
    "CublasLinearRelu",
    "cublas_half_matmul",
    "cublas_half_matmul_batched_simple",
    "cublas_half_matmul_simple",
    "cublaslt_fused_half_matmul_batched_simple",
    "cublaslt_fused_half_matmul_simple",
    "hgemv_simt",
]

# cuBLASLt's GELU is the tanh one.
_EPILOGUES: dict[str, Activation | None] = {"NONE": None, "RELU": "relu", "GELU": "gelu_tanh"}


def _activation(epilogue_str: str) -> Activation | None:
    if epilogue_str.upper() not in _EPILOGUES:
        raise ValueError(f"the epilogue is {epilogue_str!r}, not one of {list(_EPILOGUES)}")
    return _EPILOGUES[epilogue_str.upper()]


def _multiply(a: Tensor, b: Tensor, bias: Tensor | None, activation: Activation | None) -> Tensor:
    bias = None if bias is None else bias.half()
    if b.dim() == 2:
        c = linear(a.half(), b.half(), bias, activation=activation, accumulate_f16=True)
    else:
        c = matmul(a.half(), b.half().mT, bias=bias, activation=activation, precision="acc=f16")
    return c.to(a.dtype)


def cublas_half_matmul(
    a: Tensor, b: Tensor, bias: Tensor | None = None, epilogue_str: str = "NONE"
) -> Tensor:
    return _multiply(a, b, bias, _activation(epilogue_str))


# The library chooses the kernel, so these differ in name alone.
cublas_half_matmul_simple = cublas_half_matmul
cublas_half_matmul_batched_simple = cublas_half_matmul
cublaslt_fused_half_matmul_simple = cublas_half_matmul
cublaslt_fused_half_matmul_batched_simple = cublas_half_matmul


def hgemv_simt(vec: Tensor, mat: Tensor) -> Tensor:
    return cublas_half_matmul(vec, mat)


class CublasLinear(Linear):
    _default_epilogue = "NONE"

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype = torch.float16,
        epilogue_str: str | None = None,
    ) -> None:
        activation = _activation(epilogue_str or self._default_epilogue)
        super().__init__(
            in_features, out_features, bias, device, dtype, activation=activation, accumulate_f16=True
        )

    def forward(self, input: Tensor) -> Tensor:
        if input.dtype == self.weight.dtype == torch.float16:
            return super().forward(input)
        return _multiply(input, self.weight, self.bias, self.activation)


class CublasLinearRelu(CublasLinear):
    _default_epilogue = "RELU"


class CublasLinearGelu(CublasLinear):
    _default_epilogue = "GELU"
