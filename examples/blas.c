// A BLAS program, which knows nothing of gemmdispatch. Link it with any CBLAS, or with the drop-in alone.
#include <stdio.h>

// As <cblas.h> has them.
enum { CblasRowMajor = 101, CblasNoTrans = 111 };
void cblas_dgemm(int layout, int trans_a, int trans_b, int m, int n, int k, double alpha, const double* a,
                 int lda, const double* b, int ldb, double beta, double* c, int ldc);

enum { kM = 24, kN = 40, kK = 56 };

int main(void) {
  static double a[kM * kK], b[kK * kN], c[kM * kN];
  for (int i = 0; i < kM * kK; ++i) a[i] = 1;
  for (int i = 0; i < kK * kN; ++i) b[i] = 2;
  for (int step = 0; step < 100; ++step)
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, kM, kN, kK, 1, a, kK, b, kN, 1, c, kN);
  printf("%g\n", c[kM * kN - 1]);
  return 0;
}
