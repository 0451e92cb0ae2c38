#pragma once

#include "gemmdispatch/gemmdispatch.h"

namespace gd::blas {

// C = alpha A B + beta C, slowly, with no memory of its own. It takes any strides and any alignment, but no
// batch. C is f32 or f64, and A and B may also be f16 or bf16.
void plain_loop(double alpha, const gd_matrix& a, const gd_matrix& b, double beta, const gd_matrix& c);

}  // namespace gd::blas
