// The exported names: each routine in each spelling that a BLAS gives it.
#include "blas/batch.h"
#include "blas/gemm.h"
#include "blas/gemv.h"

using namespace gd::blas;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types

#define GD_EXPORT extern "C" GD_API void

#define GD_FORTRAN(host, Int, Real, kind, gemm_name, gemv_name)                                              \
  GD_EXPORT gemm_name(const char* trans_a, const char* trans_b, const Int* m, const Int* n, const Int* k,    \
                      const Real* alpha, const Real* a, const Int* lda, const Real* b, const Int* ldb,       \
                      const Real* beta, Real* c, const Int* ldc) {                                           \
    const Gemm::Factor left{fortran_transpose(*trans_a), a, *lda},                                           \
        right{fortran_transpose(*trans_b), b, *ldb};                                                         \
    gemm(host, kind, {kColumnMajor, *m, *n, *k, *alpha, left, right, *beta, c, *ldc});                       \
  }                                                                                                          \
  GD_EXPORT gemv_name(const char* trans, const Int* m, const Int* n, const Real* alpha, const Real* a,       \
                      const Int* lda, const Real* x, const Int* incx, const Real* beta, Real* y,             \
                      const Int* incy) {                                                                     \
    gemv(host, kColumnMajor, fortran_transpose(*trans), *m, *n, *alpha, a, *lda, x, *incx, *beta, y, *incy); \
  }

#define GD_CBLAS_GEMM(host, Int, Real, kind, name)                                                      \
  GD_EXPORT name(int layout, int trans_a, int trans_b, Int m, Int n, Int k, Real alpha, const void* a,  \
                 Int lda, const void* b, Int ldb, Real beta, Real* c, Int ldc) {                        \
    const Gemm::Factor left{cblas_transpose(trans_a), a, lda}, right{cblas_transpose(trans_b), b, ldb}; \
    gemm(host, kind, {layout, m, n, k, alpha, left, right, beta, c, ldc});                              \
  }

// `start` is such as cblas_s.
#define GD_CBLAS_REAL(host, Int, Real, kind, start, suffix)                                                 \
  GD_CBLAS_GEMM(host, Int, Real, kind, start##gemm##suffix)                                                 \
  GD_EXPORT start##gemv##suffix(int layout, int trans, Int m, Int n, Real alpha, const Real* a, Int lda,    \
                                const Real* x, Int incx, Real beta, Real* y, Int incy) {                    \
    gemv(host, layout, cblas_transpose(trans), m, n, alpha, a, lda, x, incx, beta, y, incy);                \
  }                                                                                                         \
  GD_EXPORT start##gemm_batch##suffix(                                                                      \
      int layout, const int* trans_a, const int* trans_b, const Int* m, const Int* n, const Int* k,         \
      const Real* alpha, const void* const* a, const Int* lda, const void* const* b, const Int* ldb,        \
      const Real* beta, void* const* c, const Int* ldc, Int groups, const Int* counts) {                    \
    gemm_groups(host, kind, layout, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, groups, \
                counts);                                                                                    \
  }                                                                                                         \
  GD_EXPORT start##gemm_batch_strided##suffix(int layout, int trans_a, int trans_b, Int m, Int n, Int k,    \
                                              Real alpha, const Real* a, Int lda, Int stride_a,             \
                                              const Real* b, Int ldb, Int stride_b, Real beta, Real* c,     \
                                              Int ldc, Int stride_c, Int count) {                           \
    const Gemm::Factor left{cblas_transpose(trans_a), a, lda}, right{cblas_transpose(trans_b), b, ldb};     \
    gemm_strided(host, kind, {layout, m, n, k, alpha, left, right, beta, c, ldc},                           \
                 {stride_a, stride_b, stride_c}, count);                                                    \
  }

#define GD_CBLAS(host, Int, prefix, suffix)                              \
  GD_CBLAS_REAL(host, Int, float, kSgemm, prefix##cblas_s, suffix)       \
  GD_CBLAS_REAL(host, Int, double, kDgemm, prefix##cblas_d, suffix)      \
  GD_CBLAS_GEMM(host, Int, float, kSbgemm, prefix##cblas_sbgemm##suffix) \
  GD_CBLAS_GEMM(host, Int, float, kShgemm, prefix##cblas_shgemm##suffix)

// xerbla is only imported: were it defined here, it would capture the errors of the host's other routines.
#define GD_BLAS(host, Int, prefix, suffix)                                              \
  extern "C" [[gnu::weak]] GD_API Xerbla prefix##xerbla_##suffix;                       \
  static constinit Host host(#prefix, #suffix, prefix##xerbla_##suffix);                \
  GD_FORTRAN(host, Int, float, kSgemm, prefix##sgemm_##suffix, prefix##sgemv_##suffix)  \
  GD_FORTRAN(host, Int, double, kDgemm, prefix##dgemm_##suffix, prefix##dgemv_##suffix) \
  GD_CBLAS(host, Int, prefix, suffix)

// NOLINTEND(bugprone-macro-parentheses)

GD_BLAS(plain, int32_t, , )
GD_BLAS(wide, int64_t, , 64_)         // NumPy 1's wheels
GD_BLAS(scipy, int32_t, scipy_, )     // SciPy's wheels
GD_BLAS(numpy, int64_t, scipy_, 64_)  // NumPy 2's wheels

// Netlib's and MKL's spelling of the 64-bit CBLAS.
GD_CBLAS(wide, int64_t, , _64)
// MKL's names for the 16-bit products, which PyTorch calls.
GD_CBLAS_GEMM(plain, int32_t, float, kSbgemm, cblas_gemm_bf16bf16f32)
GD_CBLAS_GEMM(plain, int32_t, float, kShgemm, cblas_gemm_f16f16f32)
