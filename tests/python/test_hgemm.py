import pytest
from tensors import assert_rounds, each_device, exact_linear, only_our_kernels, torch

from gemmdispatch.torch import hgemm

F16_SUMS = 5e-3


@each_device
@pytest.mark.parametrize(
    ("kind", "activation"),
    [(hgemm.CublasLinear, None), (hgemm.CublasLinearRelu, "relu"), (hgemm.CublasLinearGelu, "gelu_tanh")],
)
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_layers(device, kind, activation, dtype):
    layer, x = kind(64, 32, device=device), torch.randn(2, 5, 64, device=device, dtype=dtype)
    with only_our_kernels():
        y = layer(x)
    assert (layer.weight.dtype, y.dtype) == (torch.float16, dtype)
    assert_rounds(y, exact_linear(x, layer.weight, layer.bias, activation), F16_SUMS)


@each_device
def test_functions(device):
    a, b, bias = (torch.randn(shape, device=device).half() for shape in [(3, 8, 64), (3, 16, 64), (16,)])
    for result, exact in [
        (hgemm.cublas_half_matmul_simple(a[0], b[0]), exact_linear(a[0], b[0])),
        (hgemm.cublas_half_matmul_batched_simple(a[0], b), exact_linear(a[0], b)),
        (hgemm.cublaslt_fused_half_matmul_simple(a[0], b[0], bias), exact_linear(a[0], b[0], bias)),
        (
            hgemm.cublaslt_fused_half_matmul_batched_simple(a, b, bias, "RELU"),
            exact_linear(a, b, bias, "relu"),
        ),
        (hgemm.hgemv_simt(a[0, 0], b[0]), exact_linear(a[0, 0], b[0])),
    ]:
        assert_rounds(result, exact, F16_SUMS)
    with pytest.raises(ValueError, match="'SWISH'"):
        hgemm.cublas_half_matmul(a, b, epilogue_str="SWISH")
