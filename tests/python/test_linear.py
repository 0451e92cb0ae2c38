import copy
import io
import subprocess
import sys

import pytest
from tensors import (
    ACTIVATIONS,
    assert_rounds,
    each_device,
    each_float,
    exact_linear,
    exact_output,
    only_our_kernels,
    torch,
)

from gemmdispatch import UnsupportedError
from gemmdispatch.torch import Linear, freeze, linear, thaw

nn = torch.nn


@each_device
@each_float
@pytest.mark.parametrize("leading", [(), (1,), (5,), (2, 1, 7), (0, 3)], ids=str)
@pytest.mark.parametrize("bias", [False, True])
def test_takes_any_leading_dimensions(device, dtype, leading, bias):
    layer = Linear(72, 40, bias, device, dtype)
    x = torch.randn(*leading, 72, device=device, dtype=dtype)
    with only_our_kernels():
        y = layer(x)
    assert (y.dtype, y.device, y.is_contiguous()) == (dtype, x.device, True)
    assert_rounds(y, exact_output(layer, x))


@each_device
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_fuses_the_activation(device, activation):
    layer, x = Linear(64, 48, device=device, activation=activation), 3 * torch.randn(9, 64, device=device)
    with only_our_kernels():
        y = linear(x, layer.weight, layer.bias, activation=activation)
        assert torch.equal(y, layer(x))
    is_rough = device == "cuda" and activation == "gelu_tanh"  # a GPU's tanh has 11 bits
    assert_rounds(y, exact_output(layer, x), slack=5e-4 if is_rough else 2e-5)


@each_device
def test_takes_strided_inputs(device):
    layer, x = Linear(16, 8, device=device), torch.randn(4, 6, 32, device=device)
    with only_our_kernels():
        for view in x[..., :16].transpose(0, 1), x[:, -1:, 16:], x[:1, :, :16].expand(3, 6, 16):
            assert_rounds(layer(view), exact_output(layer, view))
    with torch.no_grad():
        assert_rounds(layer(x[..., ::2]), exact_output(layer, x[..., ::2]))


@each_device
def test_may_accumulate_in_f16(device):
    layer = Linear(512, 64, device=device, dtype=torch.float16, accumulate_f16=True)
    x = torch.randn(32, 512, device=device, dtype=torch.float16)
    with only_our_kernels():
        assert_rounds(layer(x), exact_output(layer, x), slack=1e-2)


def test_has_the_state_dict_of_nn_linear():
    stock, ours = nn.Linear(4, 3), freeze(Linear(4, 3, activation="relu"))
    ours.load_state_dict(stock.state_dict())
    torch.testing.assert_close(ours.state_dict(), stock.state_dict(), rtol=0, atol=0)


def test_bad_arguments_get_pytorchs_errors():
    with torch.no_grad():
        with pytest.raises(RuntimeError, match="cannot be multiplied"):
            Linear(4, 3)(torch.ones(2, 5))
        with pytest.raises(RuntimeError, match="same dtype"):
            Linear(4, 3, dtype=torch.float16)(torch.ones(2, 4))
    with pytest.raises(ValueError, match="'swish'"):
        Linear(4, 3, activation="swish")


ANNOUNCED_CHANGES = {
    "load_state_dict": lambda layer: layer.load_state_dict(nn.Linear(24, 8).state_dict()),
    "assigning_load": lambda layer: layer.load_state_dict(nn.Linear(24, 8).state_dict(), assign=True),
    "new_parameter": lambda layer: setattr(layer, "weight", nn.Parameter(-layer.weight)),
    "to": lambda layer: layer.to(torch.bfloat16).to(torch.float32),
    "edit": lambda layer: layer.weight.add_(1),
    "tied_load": lambda layer: nn.ParameterList([layer.weight]).load_state_dict({"0": -layer.weight}),
}
SILENT_CHANGES = {
    "new_data": lambda layer: setattr(layer.weight, "data", -layer.weight.data),
    "edited_data": lambda layer: layer.weight.data.add_(1),
}


@each_device
@pytest.mark.parametrize("change", [*ANNOUNCED_CHANGES, *SILENT_CHANGES])
def test_never_uses_stale_weights(device, change):
    with torch.device(device), only_our_kernels():
        layer, x = Linear(24, 8), torch.randn(3, 24)
        before = layer(x)
        (ANNOUNCED_CHANGES | SILENT_CHANGES)[change](layer)
        assert not torch.equal(layer(x), before)
        assert_rounds(layer(x), exact_output(layer, x))


@pytest.mark.parametrize("change", ANNOUNCED_CHANGES)
def test_a_frozen_layer_follows_announced_changes(change):
    layer, x = freeze(Linear(24, 8)), torch.randn(3, 24)
    with only_our_kernels():
        ANNOUNCED_CHANGES[change](layer)
        assert_rounds(layer(x), exact_output(layer, x))


def test_a_frozen_layer_takes_the_weight_of_a_functional_call():
    layer, x, weight = freeze(Linear(24, 8)), torch.randn(3, 24), torch.randn(8, 24)
    with only_our_kernels():
        y = torch.func.functional_call(layer, {"weight": weight}, (x,))
        assert_rounds(y, exact_linear(x, weight, layer.bias))


def test_a_frozen_layer_uses_its_copy_until_it_is_thawed():
    layer, x = freeze(Linear(24, 8)), torch.randn(3, 24)
    before = exact_output(layer, x)
    layer.weight.data.add_(1)
    with only_our_kernels():
        assert_rounds(layer(x), before)
        assert_rounds(thaw(layer)(x), exact_output(layer, x))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_freezes_to_16_bits_and_survives_copying(dtype):
    layer, x = freeze(Linear(200, 50), dtype), torch.randn(3, 200)
    file = io.BytesIO()
    torch.save(layer, file)
    file.seek(0)
    with only_our_kernels():
        for each in layer, copy.deepcopy(layer), torch.load(file, weights_only=False):
            assert_rounds(each(x), exact_linear(x, layer.weight.to(dtype), layer.bias))


def test_a_freeze_that_fails_leaves_every_layer_live():
    model = nn.Sequential(Linear(4, 4), Linear(4, 4, dtype=torch.complex64))
    with pytest.raises(UnsupportedError):
        freeze(model)
    with pytest.raises(ValueError, match="integers"):
        freeze(model[0], torch.int8)
    assert "frozen" not in repr(model)


def test_works_in_inference_mode():
    with torch.inference_mode(), only_our_kernels():
        layer, x = Linear(8, 8), torch.randn(2, 8)
        assert_rounds(layer(x), exact_output(layer, x))
        assert_rounds(freeze(layer)(x), exact_output(layer, x))


def test_starts_no_threads_beside_pytorchs():
    script = """
import os, torch, gemmdispatch.torch
torch.set_num_threads(2)
layer, x = gemmdispatch.torch.Linear(512, 512), torch.ones(512, 512).exp()
before = os.listdir("/proc/self/task")
with torch.no_grad():
    layer(x)
assert os.listdir("/proc/self/task") == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@each_device
@pytest.mark.parametrize("prepare", [lambda layer: layer, freeze], ids=["live", "frozen"])
def test_gradients_are_right(device, prepare):
    layer = prepare(Linear(6, 4, device=device, activation="gelu"))
    x = torch.randn(3, 6, device=device, requires_grad=True)
    leaves = (x, layer.weight, layer.bias)
    expected = torch.autograd.grad(nn.functional.gelu(x @ layer.weight.T + layer.bias).sum(), leaves)
    torch.testing.assert_close(torch.autograd.grad(layer(x).sum(), leaves), expected)


def test_forward_derivatives_and_transforms_are_right():
    layer, (x, tangent) = Linear(6, 4).requires_grad_(False), torch.randn(2, 3, 6)
    dual = torch.autograd.forward_ad
    with dual.dual_level():
        assert_rounds(
            dual.unpack_dual(layer(dual.make_dual(x, tangent))).tangent, exact_linear(tangent, layer.weight)
        )
    assert_rounds(torch.func.jacrev(layer)(x[0]), layer.weight.double())
    assert_rounds(torch.vmap(layer)(x), exact_output(layer, x))


@each_device
def test_obeys_autocast(device):
    with torch.no_grad(), torch.autocast(device, torch.bfloat16):
        assert Linear(8, 8, device=device)(torch.ones(2, 8, device=device)).dtype == torch.bfloat16


def test_traces_and_exports_as_stock_operators():
    from torch.fx.experimental.proxy_tensor import make_fx

    layer, (first, second) = Linear(6, 4, activation="relu"), torch.randn(2, 3, 6)
    with torch.no_grad():
        exported = torch.export.export(layer, (first,))
        assert "gemmdispatch" not in str(exported.graph)
        for program in torch.jit.trace(layer, first), make_fx(layer)(first), exported.module():
            assert_rounds(program(second), exact_output(layer, second))


def compile_and_watch(layer, graphs):
    def backend(graph, inputs):
        graphs.append(graph.code)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    torch.compiler.reset()
    return torch.compile(layer, backend=backend, fullgraph=True, dynamic=True)


@each_device
def test_compiles_to_one_graph_for_every_size(device):
    layer, graphs = Linear(24, 8, device=device, activation="silu"), []
    compiled = compile_and_watch(layer, graphs)
    with torch.no_grad():
        for rows in 3, 7:
            x = torch.randn(2, rows, 24, device=device)
            layer.weight.data.add_(0.1)
            assert_rounds(compiled(x), exact_output(layer, x))
    assert len(graphs) == 1
    assert "gemmdispatch.linear" in graphs[0]

    compiled(x).sum().backward()
    torch.testing.assert_close(layer.weight.grad, torch.autograd.grad(layer(x).sum(), layer.weight)[0])


def test_a_compiled_layer_uses_its_frozen_weights():
    layer, x = freeze(Linear(24, 8), torch.bfloat16), torch.randn(3, 24)
    compiled = compile_and_watch(layer, [])
    with torch.no_grad():
        for change in "load_state_dict", "new_parameter", "edit":
            ANNOUNCED_CHANGES[change](layer)
            assert_rounds(compiled(x), exact_linear(x, layer.weight.bfloat16(), layer.bias))
