// The smallest use of the C interface: one call, and no set-up.
#include <gemmdispatch/gemmdispatch.h>
#include <stdio.h>

int main(void) {
  const float x[2 * 3] = {1, 2, 3, 4, 5, 6};
  const float w[3 * 2] = {7, 8, 9, 10, 11, 12};
  float y[2 * 2];

  const gd_matrix a = gd_row_major(x, GD_F32, 2, 3);
  const gd_matrix b = gd_row_major(w, GD_F32, 3, 2);
  const gd_matrix c = gd_row_major(y, GD_F32, 2, 2);
  if (gd_gemm(NULL, 1, &a, &b, 0, &c, NULL) != GD_OK) {
    fprintf(stderr, "%s\n", gd_last_error());
    return 1;
  }
  printf("%g %g\n%g %g\n", y[0], y[1], y[2], y[3]);
  return 0;
}
