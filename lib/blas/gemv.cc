#include "blas/gemv.h"

#include <algorithm>
#include <cstdlib>
#include <type_traits>
#include <utility>

#include "blas/plain_loop.h"
#include "blas/planned_shapes.h"
#include "blas/runtime.h"
#include "blas/tally.h"

namespace gd::blas {
namespace {

template <typename Real>
constexpr gd_dtype kType = std::is_same_v<Real, double> ? GD_F64 : GD_F32;

// A row-major A of `rows` by `columns`, which x multiplies from the right or from the left.
template <typename Real>
struct Product {
  Real alpha, beta;
  const Real* a;
  int64_t rows, columns, lda;
  bool x_on_right;

  int64_t x_length() const { return x_on_right ? columns : rows; }
  int64_t y_length() const { return x_on_right ? rows : columns; }

  // Calls multiply(alpha, A, B, beta, C). The problems are those of NumPy's `a @ x` and `x @ a`.
  template <typename Multiply>
  void run(const Multiply& multiply, const Real* x, int64_t incx, Real* y, int64_t incy) const {
    const gd_matrix matrix = view(a, kType<Real>, rows, columns, lda, 1);
    if (x_on_right) {
      multiply(alpha, matrix, view(x, kType<Real>, columns, 1, incx, 1), beta,
               view(y, kType<Real>, rows, 1, incy, 1));
    } else {
      multiply(alpha, view(x, kType<Real>, 1, rows, rows, incx), matrix, beta,
               view(y, kType<Real>, 1, columns, columns, incy));
    }
  }

  [[gnu::always_inline]] void run_dense(Host& host, const Real* x, Real* y) const {
    // Each element is loaded for one multiply-add, which so takes several times as long as in a GEMM.
    gd_context* const context = host.context(4 * sizeof(Real) * rows * columns);
    run([&](const auto&... arguments) { multiply(context, arguments...); }, x, 1, y, 1);
  }
};

// Kernels are fastest on dense vectors, and copying those costs little beside reading A.
template <typename Real>
[[gnu::noinline]] void run_strided(Host& host, const Product<Real> product, const Real* x, int64_t incx,
                                   Real* y, int64_t incy) {
  const int64_t x_length = product.x_length(), y_length = product.y_length();
  // With a negative increment, a vector's first element is the last in memory.
  if (incx < 0) x -= (x_length - 1) * incx;
  if (incy < 0) y -= (y_length - 1) * incy;
  const int64_t x_copied = incx == 1 || product.alpha == 0 ? 0 : x_length,
                y_copied = incy == 1 ? 0 : y_length;

  constexpr int64_t kOnStack = 1024;
  alignas(64) Real on_stack[kOnStack];
  Real* const copies = x_copied + y_copied <= kOnStack
                           ? on_stack
                           : static_cast<Real*>(std::malloc((x_copied + y_copied) * sizeof(Real)));
  if (copies == nullptr) return product.run(plain_loop, x, incx, y, incy);

  Real* const dense_y = copies + x_copied;
  for (int64_t i = 0; i < x_copied; ++i) copies[i] = x[i * incx];
  for (int64_t i = 0; i < y_copied && product.beta != 0; ++i) dense_y[i] = y[i * incy];
  product.run_dense(host, x_copied > 0 ? copies : x, y_copied > 0 ? dense_y : y);
  for (int64_t i = 0; i < y_copied; ++i) y[i * incy] = dense_y[i];
  if (copies != on_stack) std::free(copies);
}

}  // namespace

template <typename Real>
void gemv(Host& host, int layout, Transpose transpose, int64_t m, int64_t n, Real alpha, const Real* a,
          int64_t lda, const Real* x, int64_t incx, Real beta, Real* y, int64_t incy) {
  // As row-major. Netlib numbers the sizes as they stand in the column-major call.
  if (layout == kColumnMajor) std::swap(m, n);
  const auto fault = [&] {
    if (!is_layout(layout)) return kLayoutPosition;
    if (transpose == Transpose::kInvalid) return 1;
    if (n < 0) return 2;
    if (m < 0) return 3;
    if (lda < std::max<int64_t>(n, 1)) return 6;
    return incx == 0 ? 8 : incy == 0 ? 11 : kValid;
  }();
  if (fault != kValid) host.refuse(kType<Real> == GD_F64 ? "DGEMV " : "SGEMV ", fault);
  // Unlike GEMM, an empty sum leaves y unscaled.
  if (fault != kValid || m == 0 || n == 0 || (alpha == 0 && beta == 1)) return count_call(kGemv);

  const bool x_on_right = (layout == kRowMajor) == (transpose == Transpose::kNo);
  if (alpha != 0 && !PlannedShapes::wants(m, n, 0, static_cast<uint64_t>(m) * n)) [[unlikely]] {
    if (const HostRoutines<Real>* const routines = host.routines<Real>()) {
      count_call(kLeft);
      const int64_t integers[] = {n, m, lda, incx, incy};
      const Real factors[] = {alpha, beta};
      return routines->gemv(x_on_right ? "T" : "N", &integers[0], &integers[1], &factors[0], a, &integers[2],
                            x, &integers[3], &factors[1], y, &integers[4], 1);
    }
  }
  count_call(kGemv);
  const Product<Real> product{alpha, beta, a, m, n, lda, x_on_right};
  incx == 1 && incy == 1 ? product.run_dense(host, x, y) : run_strided(host, product, x, incx, y, incy);
}

template void gemv(Host&, int, Transpose, int64_t, int64_t, float, const float*, int64_t, const float*,
                   int64_t, float, float*, int64_t);
template void gemv(Host&, int, Transpose, int64_t, int64_t, double, const double*, int64_t, const double*,
                   int64_t, double, double*, int64_t);

}  // namespace gd::blas
