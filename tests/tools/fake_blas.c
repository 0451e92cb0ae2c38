// A peer for gemmbench's tests: right, except that it is wrong where K is 13 and crashes where K is 17.

#include <signal.h>

enum { kTransposed = 112 };

__attribute__((visibility("default"))) void cblas_sgemm(int order, int op_a, int op_b, int m, int n, int k,
                                                        float alpha, const float* a, int lda, const float* b,
                                                        int ldb, float beta, float* c, int ldc) {
  (void)order;
  if (k == 17) raise(SIGKILL);
  for (int i = 0; i < m; ++i) {
    for (int j = 0; j < n; ++j) {
      float sum = 0;
      for (int p = k == 13 ? 1 : 0; p < k; ++p) {
        sum += a[op_a == kTransposed ? p * lda + i : i * lda + p] *
               b[op_b == kTransposed ? j * ldb + p : p * ldb + j];
      }
      c[i * ldc + j] = alpha * sum + (beta == 0 ? 0 : beta * c[i * ldc + j]);
    }
  }
}
