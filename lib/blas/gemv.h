// GEMV, under the reference BLAS's rules, as a product with one row or one column. The usual case is inlined
// into each exported name.
#pragma once

#include <algorithm>
#include <type_traits>
#include <utility>

#include "blas/arguments.h"
#include "blas/host.h"
#include "blas/planned_shapes.h"
#include "blas/runtime.h"
#include "blas/tally.h"

namespace gd::blas {

// A row-major A, which x multiplies from the right or from the left. For float and double.
template <typename Real>
struct Gemv {
  static constexpr gd_dtype kType = std::is_same_v<Real, double> ? GD_F64 : GD_F32;

  Real alpha, beta;
  const Real* a;
  int64_t rows, columns, lda;
  bool x_on_right;

  // The problems are those of NumPy's `a @ x` and `x @ a`. Each view is built in place: copying one that has
  // just been written stalls the processor.
  [[gnu::always_inline]] Views views(const Real* x, int64_t incx, Real* y, int64_t incy) const {
    if (x_on_right) {
      return {view(a, kType, rows, columns, lda, 1), view(x, kType, columns, 1, incx, 1),
              view(y, kType, rows, 1, incy, 1)};
    }
    return {view(x, kType, 1, rows, rows, incx), view(a, kType, rows, columns, lda, 1),
            view(y, kType, 1, columns, columns, incy)};
  }

  [[gnu::always_inline]] void run_dense(Host& host, const Real* x, Real* y) const {
    // Each element is loaded for one multiply-add, which so takes several times as long as in a GEMM.
    gd_context* const context = host.context(4 * sizeof(Real) * rows * columns);
    const Views dense = views(x, 1, y, 1);
    multiply(context, alpha, dense.a, dense.b, beta, dense.c);
  }

  void run_strided(Host& host, const Real* x, int64_t incx, Real* y, int64_t incy) const;
  // False if there is no BLAS to leave it to.
  bool leave_to(Host& host, const Real* x, int64_t incx, Real* y, int64_t incy) const;
};

template <typename Real>
[[gnu::always_inline]] inline void gemv(Host& host, int layout, Transpose transpose, int64_t m, int64_t n,
                                        Real alpha, const Real* a, int64_t lda, const Real* x, int64_t incx,
                                        Real beta, Real* y, int64_t incy) {
  // As row-major. Netlib numbers the sizes as they stand in the column-major call.
  if (layout == kColumnMajor) std::swap(m, n);
  const auto fault = [&]() __attribute__((always_inline)) {
    if (!is_layout(layout)) return kLayoutPosition;
    if (transpose == Transpose::kInvalid) return 1;
    if (n < 0) return 2;
    if (m < 0) return 3;
    if (lda < std::max<int64_t>(n, 1)) return 6;
    return incx == 0 ? 8 : incy == 0 ? 11 : kValid;
  }
  ();
  if (fault != kValid) host.refuse(Gemv<Real>::kType == GD_F64 ? "DGEMV " : "SGEMV ", fault);
  // Unlike GEMM, an empty sum leaves y unscaled.
  if (fault != kValid || m == 0 || n == 0 || (alpha == 0 && beta == 1)) return count_call(kGemv);

  // Made anew for each use, so that the usual one stays in registers.
  const auto product = [&]() __attribute__((always_inline)) {
    return Gemv<Real>{alpha, beta, a, m, n, lda, (layout == kRowMajor) == (transpose == Transpose::kNo)};
  };
  const uint64_t work = static_cast<uint64_t>(m) * n;
  if (alpha != 0 && !PlannedShapes::wants(PlannedShapes::kBlocksAndVectors, m, n, 0, work)) [[unlikely]] {
    if (product().leave_to(host, x, incx, y, incy)) return;
  }
  count_call(kGemv);
  incx == 1 && incy == 1 ? product().run_dense(host, x, y) : product().run_strided(host, x, incx, y, incy);
}

}  // namespace gd::blas
