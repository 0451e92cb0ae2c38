#include "blas/gemv.h"

#include <cstdlib>

#include "blas/plain_loop.h"

namespace gd::blas {

// Kernels are fastest on dense vectors, and copying those costs little beside reading A.
template <typename Real>
void Gemv<Real>::run_strided(Host& host, const Real* x, int64_t incx, Real* y, int64_t incy) const {
  const int64_t x_length = x_on_right ? columns : rows, y_length = x_on_right ? rows : columns;
  // With a negative increment, a vector's first element is the last in memory.
  if (incx < 0 && alpha != 0) x -= (x_length - 1) * incx;
  if (incy < 0) y -= (y_length - 1) * incy;
  const int64_t x_copied = incx == 1 || alpha == 0 ? 0 : x_length, y_copied = incy == 1 ? 0 : y_length;

  constexpr int64_t kOnStack = 1024;
  alignas(64) Real on_stack[kOnStack];
  const int64_t copied = x_copied + y_copied;
  Real* const copies = copied <= kOnStack ? on_stack : static_cast<Real*>(std::malloc(copied * sizeof(Real)));
  if (copies == nullptr) {
    const Views strided = views(x, incx, y, incy);
    return plain_loop(alpha, strided.a, strided.b, beta, strided.c);
  }

  Real* const dense_y = copies + x_copied;
  for (int64_t i = 0; i < x_copied; ++i) copies[i] = x[i * incx];
  for (int64_t i = 0; i < y_copied && beta != 0; ++i) dense_y[i] = y[i * incy];
  run_dense(host, x_copied > 0 ? copies : x, y_copied > 0 ? dense_y : y);
  for (int64_t i = 0; i < y_copied; ++i) y[i * incy] = dense_y[i];
  if (copies != on_stack) std::free(copies);
}

template <typename Real>
bool Gemv<Real>::leave_to(Host& host, const Real* x, int64_t incx, Real* y, int64_t incy) const {
  return host.leave(&HostRoutines<Real>::gemv, x_on_right ? "T" : "N", &columns, &rows, &alpha, a, &lda, x,
                    &incx, &beta, y, &incy, 1);
}

template struct Gemv<float>;
template struct Gemv<double>;

}  // namespace gd::blas
