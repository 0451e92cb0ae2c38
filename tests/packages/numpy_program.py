"""Calls each real GEMM and GEMV of NumPy, and of SciPy if it is there, and prints how many calls it made."""

import importlib.util
from pathlib import Path

import numpy as np

calls = 0
for dtype in (np.float32, np.float64):
    a = (np.arange(400 * 400).reshape(400, 400) % 7).astype(dtype)
    b, x = a[::-1].copy(), a[0].copy()
    products = [(a @ b, a @ x)]
    if importlib.util.find_spec("scipy"):
        from scipy.linalg import get_blas_funcs

        gemm, gemv = get_blas_funcs(["gemm", "gemv"], [a])
        products.append((gemm(1, a, b), gemv(1, a, x)))
    for matrix, vector in products:
        assert (matrix == np.einsum("ik,kj", a, b)).all()
        assert (vector == np.einsum("ik,k", a, x)).all()
        calls += 2

# The products ran on OpenBLAS's threads, so none of ours was started.
assert "gemmdispatch\n" not in [name.read_text() for name in Path("/proc/self/task").glob("*/comm")]
print(calls)
