// GEMV, under the reference BLAS's rules, as a product with one row or one column.
#pragma once

#include "blas/arguments.h"
#include "blas/host.h"

namespace gd::blas {

// For float and double.
template <typename Real>
void gemv(Host& host, int layout, Transpose transpose, int64_t m, int64_t n, Real alpha, const Real* a,
          int64_t lda, const Real* x, int64_t incx, Real beta, Real* y, int64_t incy);

}  // namespace gd::blas
