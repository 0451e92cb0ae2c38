"""What torch_library.cc reads of PyTorch."""

import ctypes

import torch
from torch._C._dynamo import guards

if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
    raise ImportError(f"gemmdispatch needs PyTorch 2.11 or later, but this is {torch.__version__}")


def _address_of(function: str) -> int | None:
    return ctypes.cast(ctypes.CDLL(torch._C.__file__)[function], ctypes.c_void_p).value


Tensor = torch.Tensor
Parameter = torch.nn.Parameter
EXCHANGE = torch.Tensor.__dlpack_c_exchange_api__
PARALLEL_FOR = _address_of("torch_parallel_for")
THREAD_COUNT = _address_of("torch_get_num_threads")

is_grad_enabled = torch.is_grad_enabled
forward_ad = torch.autograd.forward_ad
# Each is true while PyTorch transforms or records its operators.
WATCHERS = (
    torch._C._are_functorch_transforms_active,
    torch._C._is_tracing,
    torch._C._len_torch_dispatch_stack,
)
increment_versions = torch._C._increment_version

# In the order of gd_dtype.
DTYPES = (
    torch.float32,
    torch.float64,
    torch.float16,
    torch.bfloat16,
    torch.int8,
    torch.uint8,
    torch.int32,
    torch.float8_e4m3fn,
    torch.float8_e5m2,
)

# What torch.compile's own code allocates with, in a third of the time that torch.empty takes.
empty_on_cpu = guards._empty_strided_cpu  # type: ignore[attr-defined]
_empty_on_current_card = guards._empty_strided_cuda  # type: ignore[attr-defined]


def empty_on_cuda(sizes: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype, card: int) -> object:
    if card == torch._C._cuda_getDevice():
        return _empty_on_current_card(sizes, strides, dtype)
    return torch.empty_strided(sizes, strides, dtype=dtype, device=torch.device("cuda", card))


is_capturing_graph = torch.cuda.is_current_stream_capturing


def allows_tf32() -> bool:
    return bool(torch.backends.cuda.matmul.fp32_precision == "tf32")
