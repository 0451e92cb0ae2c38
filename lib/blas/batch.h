// The batched GEMMs of MKL and OpenBLAS, in f32 and f64.
#pragma once

#include "blas/gemm.h"

namespace gd::blas {

// In elements, between one matrix of A, of B and of C and the next.
struct BatchStrides {
  int64_t a, b, c;
};

void gemm_strided(Host& host, const GemmKind& kind, Gemm first, BatchStrides strides, int64_t count);

// One group of cblas_?gemm_batch, whose matrices stand in for those of `shape`.
void gemm_group(Host& host, const GemmKind& kind, Gemm shape, const void* const* a, const void* const* b,
                void* const* c, int64_t count);

// These arguments have no place in the Fortran GEMM, so they are numbered after its last.
inline constexpr int kCountPosition = 14;

template <typename Int, typename Real>
void gemm_groups(Host& host, const GemmKind& kind, int layout, const int* trans_a, const int* trans_b,
                 const Int* m, const Int* n, const Int* k, const Real* alpha, const void* const* a,
                 const Int* lda, const void* const* b, const Int* ldb, const Real* beta, void* const* c,
                 const Int* ldc, Int groups, const Int* counts) {
  count_call(kGemm);
  bool valid = groups >= 0;
  for (Int i = 0; i < groups; ++i) valid &= counts[i] >= 0;
  if (!valid) return host.refuse(kind.name, kCountPosition);
  for (int64_t i = 0, done = 0; i < groups; done += counts[i++]) {
    const Gemm::Factor left{cblas_transpose(trans_a[i]), nullptr, lda[i]};
    const Gemm::Factor right{cblas_transpose(trans_b[i]), nullptr, ldb[i]};
    gemm_group(host, kind, {layout, m[i], n[i], k[i], alpha[i], left, right, beta[i], nullptr, ldc[i]},
               a + done, b + done, c + done, counts[i]);
  }
}

}  // namespace gd::blas
