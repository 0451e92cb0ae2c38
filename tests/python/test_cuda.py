"""Streams, graphs and what else only a card has."""

import pytest
from tensors import assert_rounds, exact_linear, exact_output, needs_cuda, only_our_kernels, torch

import gemmdispatch as gd
from gemmdispatch.torch import Linear, freeze

pytestmark = needs_cuda
HALF = {"device": "cuda", "dtype": torch.bfloat16}

# M, N, K: decoding, a deep product that is split, an odd one that is padded, and a plain one.
each_shape = pytest.mark.parametrize(
    ("m", "n", "k"), [(1, 512, 1024), (16, 64, 32768), (257, 511, 1023), (256, 512, 256)]
)


@each_shape
@pytest.mark.parametrize("on_side_stream", [False, True])
def test_runs_on_the_current_stream(m, n, k, on_side_stream):
    layer, source = Linear(k, n, **HALF), torch.randn(m, k, **HALF)
    x = torch.zeros_like(source)
    with only_our_kernels():
        layer(x)  # a first call may wait for the device, which would hide a wrong stream
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream() if on_side_stream else None):
            torch.cuda._sleep(20_000_000)  # a kernel on any other stream would meanwhile read zeros
            x.copy_(source)
            y = layer(x).clone()
    torch.cuda.synchronize()
    assert_rounds(y, exact_output(layer, source), slack=1e-3)


@each_shape
def test_a_graph_captures_a_first_call_and_reads_live_operands(m, n, k):
    layer, x = Linear(k, n + 8, activation="relu", **HALF), torch.zeros(m, k, **HALF)
    graph = torch.cuda.CUDAGraph()
    with only_our_kernels(), torch.cuda.graph(graph):
        y = layer(x)
    for _ in range(2):
        x.normal_()
        layer.weight.data.neg_()
        graph.replay()
        assert_rounds(y, exact_output(layer, x), slack=1e-3)


def test_a_graph_takes_its_workspace_from_pytorch():
    a, b, c = torch.randn(3, 1023, 1023, **HALF)
    plan = gd.Plan(a, b, c)
    if plan.workspace_bytes == 0:
        pytest.skip(f"{plan} needs no workspace")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        gd.matmul(a, b, c)
        assert torch.cuda.max_memory_allocated() - before >= plan.workspace_bytes
    graph.replay()
    assert_rounds(c, exact_linear(a, b.T), slack=1e-3)


def test_compiles_into_a_cuda_graph():
    layer = Linear(256, 128, activation="silu", **HALF)
    compiled = torch.compile(layer, mode="reduce-overhead", fullgraph=True)
    with torch.no_grad():
        for _ in range(4):  # it warms up, records and replays
            x = torch.randn(4, 256, **HALF)
            assert_rounds(compiled(x), exact_output(layer, x), slack=1e-3)


def test_multiplies_fp8_with_scales():
    a, b = torch.randn(2, 64, 128, device="cuda").to(torch.float8_e4m3fn)
    rows, columns = torch.rand(2, 64, device="cuda")
    c = gd.matmul(a, b.T, dtype=torch.bfloat16, row_scale=rows, column_scale=columns)
    assert_rounds(c, exact_linear(a, b) * rows.cpu()[:, None] * columns.cpu(), slack=3e-3)


def test_multiplies_i8_exactly():
    a, b = torch.randint(-128, 128, (2, 48, 80), device="cuda", dtype=torch.int8)
    assert torch.equal(gd.matmul(a, b.T, dtype=torch.int32).cpu(), exact_linear(a, b).int())


def test_follows_pytorchs_tf32_switch(monkeypatch):
    a = torch.ones(64, 64, device="cuda")
    assert "tf32" not in gd.Plan(a, a).problem
    monkeypatch.setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32")
    assert "tf32" in gd.Plan(a, a).problem


def test_a_frozen_layer_moves_between_devices():
    layer, x = freeze(Linear(32, 16)), torch.randn(3, 32)
    with only_our_kernels():
        assert_rounds(layer.cuda()(x.cuda()), exact_output(layer, x))
        assert_rounds(layer.cpu()(x), exact_output(layer, x))


def test_refuses_a_mixture_of_devices():
    here, there = torch.eye(4), torch.eye(4, device="cuda")
    with pytest.raises(ValueError, match="a is on cuda:0, but b is on cpu"):
        gd.matmul(there, here)
    with pytest.raises(ValueError, match="the context is for cuda:0, but a is on cpu"):
        gd.matmul(here, here, context=gd.Context("cuda"))


def test_takes_cupys_arrays():
    cupy = pytest.importorskip("cupy")
    a, b = torch.randn(2, 24, 24, device="cuda")
    c = torch.empty_like(a)
    gd.matmul(*map(cupy.from_dlpack, (a, b, c)))
    assert_rounds(c, exact_linear(a, b.T))
    with pytest.raises(ValueError, match="pass an array as `out`"):
        gd.matmul(*map(cupy.from_dlpack, (a, b)))
