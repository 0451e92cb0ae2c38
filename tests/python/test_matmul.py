import inspect
import itertools
import pickle
import sys
import threading
import tracemalloc

import numpy as np
import pytest

import gemmdispatch as gd


def assert_like_numpy(result, a, b, **options):
    expected = np.matmul(a, b, **options)
    assert (type(result), result.dtype, result.shape) == (type(expected), expected.dtype, expected.shape)
    tolerance = 8 * np.finfo(expected.dtype).eps if expected.dtype.kind in "fc" else 0
    np.testing.assert_allclose(result, expected, rtol=tolerance, atol=tolerance)


def bytes_allocated(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


BATCHES = [(), (1,), (3,), (2, 1), (2, 3), (4, 1, 3), (0, 1)]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(("m", "n", "k"), [(5, 7, 9), (1, 7, 9), (5, 1, 9), (5, 7, 1), (0, 7, 9), (5, 7, 0)])
def test_broadcasts_as_numpy_does(random, dtype, m, n, k):
    lefts = [(k,), *((*batch, m, k) for batch in BATCHES)]
    rights = [(k,), *((*batch, k, n) for batch in BATCHES)]
    for left, right in itertools.product(lefts, rights):
        a, b = random(*left, dtype=dtype), random(*right, dtype=dtype)
        if {left[:-2][-2:-1], right[:-2][-2:-1]} == {(0,), (2,)}:
            with pytest.raises(ValueError, match="do not broadcast"):
                gd.matmul(a, b)
        else:
            assert_like_numpy(gd.matmul(a, b), a, b)


def test_takes_every_arrangement_of_strides(random):
    generator = np.random.default_rng(1)

    def scattered(shape):
        order, steps = generator.permutation(len(shape)), generator.choice([1, 1, 1, 2, -1], len(shape))
        whole = random(*(2 * shape[i] + generator.integers(2) if steps[i] == 2 else shape[i] for i in order))
        view = whole.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]
        return view[tuple(map(slice, shape))]

    for _ in range(500):
        *batch, m, n, k = generator.integers(1, 5, generator.integers(3, 7))
        a = scattered((*batch, m, k))
        b = scattered((*batch[generator.integers(len(batch) + 1) :], k, n))
        out = scattered((*batch, m, n))
        assert_like_numpy(gd.matmul(a, b), a, b)
        assert gd.matmul(a, b, out) is out
        assert_like_numpy(out, a, b)


def test_copies_only_what_has_no_contiguous_axis(random):
    whole, out = random(2, 300, 300), random(2, 100, 100)
    a = whole[:, :100, :100]
    for b in whole[0, ::3, 7:107], whole[:, 200:, :100].mT, np.broadcast_to(whole[1, :100, :100], a.shape):
        assert bytes_allocated(lambda b=b: gd.matmul(a, b, out)) < 1000
    assert bytes_allocated(lambda: gd.matmul(a, whole[0, ::3, ::3], out)) > 100 * 100 * 4


def test_a_shared_right_operand_makes_one_tall_product(random):
    assert gd.Plan(random(2, 3, 4, 8), random(16, 8).T).problem == "24,16,8,1,f32,NT"
    assert gd.Plan(random(2, 3, 4, 8), random(2, 3, 8, 16)).problem == "4,16,8,6,f32"


TYPES = [bool, np.int8, np.uint8, np.int32, np.int64, np.float16, np.float32, np.float64, np.complex64, ">f4"]


@pytest.mark.parametrize("left", TYPES)
def test_promotes_as_numpy_does(random, left):
    for right in TYPES:
        a, b = (4 * abs(random(3, 6))).astype(left), (4 * abs(random(6, 2))).astype(right)
        assert_like_numpy(gd.matmul(a, b), a, b)


@pytest.mark.parametrize(("inputs", "output"), [(np.float16, np.float32), (np.int8, np.int32), ("f4", "f8")])
def test_dtype_widens_the_sums(random, inputs, output):
    a, b = (127 * random(5, 12)).round().astype(inputs), (127 * random(12, 3)).round().astype(inputs)
    assert_like_numpy(gd.matmul(a, b, dtype=output), a, b, dtype=output)


def test_takes_lists_and_misaligned_arrays(random):
    assert gd.matmul([[1.0, 2.0]], [3.0, 4.0]).tolist() == [11.0]
    a = np.frombuffer(b"." + random(16).tobytes(), np.float32, offset=1).reshape(4, 4)
    assert_like_numpy(gd.matmul(a, a), a, a)


def test_takes_any_dlpack_array_in_place(random):
    class Lender:
        def __init__(self, array):
            self.array = array

        def __dlpack__(self, **options):
            return self.array.__dlpack__(**options)

        def __dlpack_device__(self):
            return self.array.__dlpack_device__()

    a, b, out = random(100, 8), random(100, 8).T, random(100, 100)
    assert bytes_allocated(lambda: gd.matmul(Lender(a), Lender(b), Lender(out))) < a.nbytes
    assert_like_numpy(out, a, b)
    assert_like_numpy(gd.matmul(Lender(a[::-1]), b), a[::-1], b)


def test_out_may_be_an_input(random):
    a, b = random(3, 2, 6, 6), random(2, 6, 6)
    before = a.copy()
    gd.matmul(a[::-1], b, a)
    assert_like_numpy(a, before[::-1], b)
    before = a.copy()
    gd.matmul(a, b, a)
    assert_like_numpy(a, before, b)


@pytest.mark.parametrize("step", [1, -1], ids=["in place", "converted"])
def test_applies_the_epilogue(random, step):
    a, b, bias, out = random(2, 5, 9), random(9, 7), random(7)[::step], random(2, 5, 7)[..., ::step]
    expected = np.maximum(2 * a @ b - 0.5 * out + bias, 0)
    gd.matmul(a, b, out, alpha=2, beta=-0.5, bias=bias, activation="relu")
    np.testing.assert_allclose(out, expected, atol=1e-5)


def test_scales_8_bit_products(random):
    a, b = (127 * random(2, 5, 32)).astype(np.int8), (127 * random(32, 7)).astype(np.int8)
    rows, columns = random(5), random(7, dtype=np.float64)
    c = gd.matmul(a, b, dtype=np.float32, row_scale=rows, column_scale=columns)
    np.testing.assert_allclose(c, np.matmul(a, b, dtype=float) * rows[:, None] * columns, rtol=1e-5)


SQUARE = np.ones((2, 2), np.float32)


@pytest.mark.parametrize(
    ("b", "options", "error", "message"),
    [
        (np.ones((3, 2)), {}, ValueError, r"a is \(2, 2\) and b is \(3, 2\): their inner sizes differ"),
        (2.0, {}, ValueError, "scalar"),
        (SQUARE, {"out": np.ones((2, 3))}, ValueError, r"out is \(2, 3\), but the product is \(2, 2\)"),
        (SQUARE, {"out": np.broadcast_to(SQUARE, (2, 2))}, ValueError, "read-only"),
        (SQUARE, {"out": np.ones((2, 2), int)}, TypeError, "cast"),
        (SQUARE, {"out": [[0, 0], [0, 0]]}, TypeError, "list"),
        (SQUARE, {"beta": 1}, ValueError, "beta scales `out`"),
        (SQUARE, {"bias": np.ones(3)}, ValueError, r"bias is \(3,\), not \(2,\)"),
        (SQUARE, {"activation": "swish"}, ValueError, "'swish'"),
        (SQUARE, {"precision": "low"}, ValueError, "'low'"),
        (SQUARE, {"row_scale": np.ones(2)}, ValueError, "8-bit"),
        (SQUARE.astype(complex), {"alpha": 2}, gd.UnsupportedError, "complex128"),
    ],
)
def test_names_what_is_wrong(b, options, error, message):
    with pytest.raises(error, match=message):
        gd.matmul(SQUARE, b, **options)


def test_packed_weights_are_no_left_operand():
    with pytest.raises(TypeError, match="only for b"):
        gd.matmul(gd.pack(SQUARE), SQUARE)


def test_lets_other_threads_run(random):
    a, has_run = random(512, 512), []
    gd.matmul(a, a)
    go = threading.Event()
    other = threading.Thread(target=lambda: has_run.append(go.wait()))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so that this thread keeps the GIL unless matmul lets it go
    try:
        go.set()
        assert any(gd.matmul(a, a) is not None and has_run for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_keeps_no_references(random):
    a = random(4, 4)
    before = sys.getrefcount(a)
    result = gd.matmul(a, a, bias=a[0])
    gd.matmul(a[::-1], a, a)
    assert (sys.getrefcount(a), sys.getrefcount(result)) == (before, before)


def test_the_built_in_shortcut_looks_like_the_function():
    parameters = inspect.signature(gd.matmul).parameters
    assert list(parameters)[:4] == ["a", "b", "out", "dtype"]
    assert parameters["alpha"].default == 1
    assert "numpy.matmul" in gd.matmul.__doc__
    assert pickle.loads(pickle.dumps(gd.matmul)) is gd.matmul
    with pytest.raises(TypeError, match="missing 1 required positional argument"):
        gd.matmul(np.ones(2))
