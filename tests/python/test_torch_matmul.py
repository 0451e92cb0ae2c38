import pytest
from tensors import assert_rounds, each_device, each_float, exact_linear, torch

import gemmdispatch as gd


@each_device
@each_float
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((33, 70), (70, 18)),
        ((70,), (70, 24)),
        ((9, 70), (70,)),
        ((2, 1, 8, 16), (3, 16, 8)),
        ((0, 4), (4, 3)),
    ],
)
def test_matches_torch_matmul(device, dtype, left, right):
    a, b = (torch.randn(shape, device=device, dtype=dtype) for shape in (left, right))
    c = gd.matmul(a, b)
    assert (type(c), c.dtype, c.device) == (torch.Tensor, dtype, a.device)
    assert_rounds(c, a.cpu().double() @ b.cpu().double())


@each_device
def test_reads_and_writes_views(device):
    a, b = torch.randn(40, 50, device=device)[3:, 1:].T, torch.randn(74, 42, device=device)[::2, ::2]
    whole = torch.ones(49, 30, device=device)
    out = whole[:, 5:26]
    assert gd.matmul(a, b, out, alpha=2, beta=-1) is out
    assert_rounds(out, 2 * exact_linear(a, b.T) - 1)
    assert (whole[:, :5] == 1).all()
    assert (whole[:, 26:] == 1).all()


@each_device
def test_gives_f32_from_16_bit_operands(device):
    a, b = torch.randn(2, 32, 32, device=device, dtype=torch.bfloat16)
    c = gd.matmul(a, b, dtype=torch.float32)
    assert c.dtype == torch.float32
    assert_rounds(c, exact_linear(a, b.T))


@each_device
def test_a_plan_runs_and_describes_itself(device):
    x, w = torch.randn(16, 64, device=device), torch.randn(48, 64, device=device)
    plan = gd.Plan(x, w.T, activation="relu")
    assert (plan.problem, plan.device) == ("16,48,64,1,f32,NT,relu", str(x.device))
    assert_rounds(plan(-x, w.T), exact_linear(-x, w, None, "relu"))


def test_a_negated_view_keeps_its_sign():
    column = torch.randn(5, 1, dtype=torch.complex64).conj().imag
    assert column.is_neg()
    assert_rounds(gd.matmul(column, torch.ones(1, 3)), column.resolve_neg().double().expand(5, 3))
    with pytest.raises(ValueError, match="negated"):
        gd.matmul(torch.ones(3, 5).numpy(), column)


def test_refuses_to_drop_a_gradient():
    a, b = torch.ones(2, 2), torch.ones(2, 2, requires_grad=True)
    with pytest.raises(gd.Error, match="no gradients"):
        gd.matmul(a, b)
    with pytest.raises(gd.Error, match="no gradients"):
        torch.func.jvp(lambda x: gd.matmul(x, a), (a,), (a,))
    with torch.no_grad():
        assert (gd.matmul(a, b) == 2).all()


def test_autograd_sees_that_out_was_overwritten():
    x, saved = torch.ones(2, 2, requires_grad=True), torch.ones(2, 2)
    loss = (x * saved).sum()
    gd.matmul(torch.ones(2, 2), torch.ones(2, 2), saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_refuses_tensors_that_are_not_plain_memory():
    class Special(torch.Tensor):
        pass

    plain = torch.eye(2)
    with pytest.raises(gd.UnsupportedError, match="Special"):
        gd.matmul(plain, plain.as_subclass(Special))
    with pytest.raises(gd.UnsupportedError, match="b is"):
        gd.matmul(plain, plain.to("meta"))
