"""Plans, packed weights and contexts."""

import numpy as np
import pytest

import gemmdispatch as gd


def test_a_plan_describes_its_kernel_and_runs_on_other_arrays(random):
    plan = gd.Plan(random(6, 32), random(32, 16), bias=random(16), activation="relu")
    assert plan.problem == "6,16,32,1,f32,bias,relu"
    assert plan.source in ("default", "predicted")
    assert plan.config in repr(plan)
    a, b, bias = random(6, 32), random(32, 16), random(16)
    np.testing.assert_allclose(plan(a, b, alpha=2, bias=bias), np.maximum(2 * a @ b + bias, 0), atol=1e-5)


def test_a_plan_refuses_other_operands(random):
    a = random(8, 8)
    plan = gd.Plan(a, a)
    for other in a[:4], a.T, a.astype(np.float16), random(8, 16)[:, :8]:
        with pytest.raises(ValueError, match="differ from the plan's"):
            plan(other, a)
    with pytest.raises(ValueError, match="differ from the plan's"):
        plan(a, a, bias=a[0])
    with pytest.raises(gd.UnsupportedError, match="negative stride"):
        gd.Plan(a[::-1], a)


@pytest.mark.parametrize("stored", [np.float32, np.float16])
def test_packed_weights_serve_any_left_operand(random, stored):
    b = random(50, 70, dtype=stored).T
    weights, expected = gd.pack(b, a_dtype=np.float32), b.astype(np.float64)
    b[:] = 0
    assert weights.shape == (70, 50)
    for a in random(70), random(1, 70), random(2, 33, 70), random(70, 5).T, random(4, 70)[::-1]:
        np.testing.assert_allclose(gd.matmul(a, weights), a @ expected, atol=1e-5)
    with pytest.raises(ValueError, match="inner sizes differ"):
        gd.matmul(random(2, 71), weights)


def test_saved_weights_are_mapped_back(random, tmp_path):
    a, b, file = random(3, 40), random(40, 24), tmp_path / "weights"
    saved = gd.pack(b).tobytes()
    file.write_bytes(saved)
    np.testing.assert_allclose(gd.matmul(a, gd.load_weights(file)), a @ b, atol=1e-5)
    file.write_bytes(saved[:-1])
    with pytest.raises(ValueError, match="bytes"):
        gd.load_weights(file)


def test_a_context_takes_its_options(random, tmp_path):
    context, a = gd.Context(threads=1, isa="portable"), random(20, 20)
    assert context.device == "cpu"
    assert context.hardware
    np.testing.assert_allclose(gd.matmul(a, a, context=context), a @ a, atol=1e-5)
    with pytest.raises(gd.Error, match=r"absent\.db"):
        gd.Context(database=tmp_path / "absent.db")
    with pytest.raises(ValueError, match="'cuda:x'"):
        gd.Context("cuda:x")
    with pytest.raises(ValueError, match="mmx"):
        gd.Context(isa="mmx")
