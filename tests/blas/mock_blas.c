// A BLAS whose answers can be told from ours: in f32 it writes -1 first in the result, and nothing else. In
// f64 it hands each call on under its CBLAS name, which is the drop-in's.
typedef const int* Int;

void cblas_dgemm(int, int, int, int, int, int, double, const double*, int, const double*, int, double,
                 double*, int);

#pragma GCC diagnostic ignored "-Wunused-parameter"

void sgemm_(const char* trans_a, const char* trans_b, Int m, Int n, Int k, const float* alpha, const float* a,
            Int lda, const float* b, Int ldb, const float* beta, float* c, Int ldc) {
  *c = -1;
}

void sgemv_(const char* trans, Int m, Int n, const float* alpha, const float* a, Int lda, const float* x,
            Int incx, const float* beta, float* y, Int incy) {
  *y = -1;
}

void dgemm_(const char* trans_a, const char* trans_b, Int m, Int n, Int k, const double* alpha,
            const double* a, Int lda, const double* b, Int ldb, const double* beta, double* c, Int ldc) {
  cblas_dgemm(102, 111, 111, *m, *n, *k, *alpha, a, *lda, b, *ldb, *beta, c, *ldc);
}

void dgemv_(void) {}
