import copy

import pytest
from tensors import each_device, only_our_kernels, torch

from gemmdispatch.torch import Linear, freeze, optimize

nn = torch.nn


def test_keeps_parameters_ties_and_hooks():
    model = nn.Sequential(nn.Embedding(10, 8), nn.Linear(8, 8), nn.Sequential(nn.Linear(8, 10, bias=False)))
    model[2][0].weight = model[0].weight
    model[1].register_forward_hook(lambda layer, inputs, output: output + 1)
    parameters, tokens = dict(model.named_parameters()), torch.arange(10)
    expected = model(tokens)

    report = optimize(model)
    assert (report.swapped, report.left_alone) == (["1", "2.0"], {})
    assert model[2][0].weight is model[0].weight
    assert all(parameters[name] is each for name, each in model.named_parameters())
    with only_our_kernels():
        torch.testing.assert_close(model(tokens), expected)
    assert optimize(model) == report


def test_swaps_a_bare_layer():
    layer = nn.Linear(2, 2)
    optimize(layer, accumulate_f16=True)
    assert type(layer) is Linear
    assert "accumulate_f16" in repr(layer)


def test_says_what_it_left_alone():
    model = nn.ModuleDict(
        {
            "normed": nn.utils.parametrizations.weight_norm(nn.Linear(2, 2)),
            "patched": nn.Linear(2, 2),
            "complex": nn.Linear(2, 2, dtype=torch.complex64),
            "encoder": nn.TransformerEncoderLayer(4, 2, 8),
        }
    )
    model.patched.forward = lambda x: x
    report = optimize(model)
    assert not any(isinstance(each, Linear) for each in model.modules())
    assert str(report).splitlines() == [
        "0 layers swapped, 6 left alone",
        "  normed: ParametrizedLinear is a subclass, which may compute something else",
        "  patched: its forward has been replaced",
        "  complex: its weight is torch.complex64",
        "  encoder.self_attn.out_proj: MultiheadAttention reads its weight without calling it",
        "  encoder.linear1: TransformerEncoderLayer reads its weight without calling it",
        "  encoder.linear2: TransformerEncoderLayer reads its weight without calling it",
    ]


@each_device
def test_swaps_the_conv1d_of_gpt2(device):
    transformers = pytest.importorskip("transformers")
    config = transformers.GPT2Config(
        n_layer=1, n_embd=32, n_head=2, vocab_size=50, bos_token_id=0, eos_token_id=0
    )
    stock = transformers.GPT2LMHeadModel(config).eval().to(device)
    ours, tokens = copy.deepcopy(stock), torch.arange(9, device=device)[None]
    expected = stock(tokens).logits

    assert len(optimize(ours).swapped) == 5
    assert ours.lm_head.weight is ours.transformer.wte.weight
    with only_our_kernels():
        torch.testing.assert_close(ours(tokens).logits, expected)
        torch.testing.assert_close(freeze(ours)(tokens).logits, expected)
    assert repr(ours.transformer.h[0].mlp.c_fc) == "Conv1D(nf=128, nx=32, frozen=True)"
