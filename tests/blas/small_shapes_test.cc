// Which side computes a small product, beside mock_blas.c. A process of its own, since a side is for ever.
#include <vector>

#include "gtest/gtest.h"

extern "C" {
void cblas_sgemm(int, int, int, int, int, int, float, const float*, int, const float*, int, float, float*,
                 int);
void cblas_dgemm(int, int, int, int, int, int, double, const double*, int, const double*, int, double,
                 double*, int);
void cblas_sgemv(int, int, int, int, float, const float*, int, const float*, int, float, float*, int);
}

namespace {

constexpr int kColumnMajor = 102, kNoTrans = 111, kMost = 30, kRoom = 100 * 100;

bool gemm_is_ours(int m, int n, int k, int padding) {
  static const std::vector<float> ones(kRoom, 1);
  static std::vector<float> c(kRoom);
  cblas_sgemm(kColumnMajor, kNoTrans, kNoTrans, m, n, k, 1, ones.data(), m + padding, ones.data(), k, 0,
              c.data(), m);
  return c[0] == k;
}

bool gemv_is_ours(int m, int n) {
  static const std::vector<float> ones(kRoom, 1);
  float y[kMost];
  cblas_sgemv(kColumnMajor, kNoTrans, m, n, 1, ones.data(), m, ones.data(), 1, 0, y, 1);
  return y[0] == n;
}

// Calls as a factorisation does, with more shapes than get a plan.
std::vector<bool> sides_of_many_blocks() {
  std::vector<bool> sides;
  for (int m = 1; m <= kMost; ++m) {
    for (int n = 1; n <= kMost; ++n)
      sides.insert(sides.end(), {gemm_is_ours(m, n, 7, 1), gemv_is_ours(m, n)});
  }
  return sides;
}

TEST(SmallShapes, KeepTheirSideHoweverOftenTheyCome) {
  const std::vector<bool> first = sides_of_many_blocks();
  ASSERT_TRUE(first.front());
  ASSERT_FALSE(first.back());
  for (int i = 0; i < 10000; ++i) ASSERT_FALSE(gemv_is_ours(kMost, kMost));
  for (int i = 0; i < 10; ++i) ASSERT_EQ(sides_of_many_blocks(), first);
}

TEST(SmallShapes, AFactorisationTakesNothingFromWholeMatricesOrLargeBlocks) {
  sides_of_many_blocks();
  for (int size = 1; size <= kMost; ++size) EXPECT_TRUE(gemm_is_ours(size, size, size, 0)) << size;
  EXPECT_TRUE(gemm_is_ours(90, 90, 90, 1));
}

TEST(SmallShapes, ACallThatTheHostHandsBackIsComputed) {
  sides_of_many_blocks();
  ASSERT_FALSE(gemm_is_ours(1, 1, 2, 1));
  const double a[] = {2, 0, 3}, b[] = {5, 7};
  double c = 0;
  cblas_dgemm(kColumnMajor, kNoTrans, kNoTrans, 1, 1, 2, 1, a, 2, b, 2, 0, &c, 1);
  EXPECT_EQ(c, 31);
}

}  // namespace
