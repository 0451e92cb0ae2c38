// What netlib's tests leave out: the other spellings, batches, 16-bit inputs, NaN and odd memory.
#include <dlfcn.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "gtest/gtest.h"

namespace {
std::string refusal;
}

extern "C" [[gnu::visibility("default")]] void xerbla_(const char* routine, const int* position,
                                                       size_t length) {
  refusal = std::string(routine, length) + std::to_string(*position);
}

namespace {

constexpr int kRowMajor = 101, kColumnMajor = 102, kNoTrans = 111, kTrans = 112;
using Doubles = std::vector<double>;

// The arguments must have exactly the routine's types.
template <typename... Arguments>
void call(const std::string& name, Arguments... arguments) {
  void* const routine = dlsym(RTLD_DEFAULT, name.c_str());
  ASSERT_NE(routine, nullptr) << name;
  reinterpret_cast<void (*)(Arguments...)>(routine)(arguments...);
}

// Small whole numbers, so that every sum is exact.
Doubles pattern(int64_t count, int seed) {
  Doubles values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = (i * i + seed * i + seed) % 7 - 3;
  return values;
}

// C += A B, row-major and dense.
void add_product(int m, int n, int k, const double* a, const double* b, double* c) {
  for (int i = 0; i < m * n; ++i) {
    for (int l = 0; l < k; ++l) c[i] += a[i / n * k + l] * b[l * n + i % n];
  }
}

template <typename Int, typename Real>
void check_spelling(const std::string& prefix, const std::string& suffix, bool has_fortran = true) {
  SCOPED_TRACE(prefix + " " + suffix);
  using Reals = std::vector<Real>;
  const std::string type = sizeof(Real) == 4 ? "s" : "d", cblas = prefix + "cblas_" + type;
  const Real a[] = {1, 2, 3, 4, 5, 6}, b[] = {7, 8, 9, 10, 11, 12}, one = 1, zero = 0;
  const Int i1 = 1, i2 = 2, i3 = 3, back = -1;
  const Reals product = {58, 64, 139, 154};
  Reals c;
  // With beta = 0, what C held must not matter.
  const auto fresh = [&](int count) { return (c = Reals(count, NAN)).data(); };

  call(cblas + "gemm" + suffix, kRowMajor, kNoTrans, kNoTrans, i2, i2, i3, one, a, i3, b, i2, zero, fresh(4),
       i2);
  EXPECT_EQ(c, product);
  call(cblas + "gemv" + suffix, kRowMajor, kNoTrans, i2, i3, one, a, i3, b, back, zero, fresh(2), back);
  EXPECT_EQ(c, (Reals{118, 46}));
  call(cblas + "gemm_batch_strided" + suffix, kRowMajor, kNoTrans, kNoTrans, i1, i2, i3, one, a, i3, i3, b,
       i2, Int{0}, zero, fresh(4), i2, i2, i2);
  EXPECT_EQ(c, product);
  const Real *as[] = {a, a + 3}, *bs[] = {b, b};
  Real* cs[] = {fresh(4), c.data() + 2};
  const int plain[] = {kNoTrans, kNoTrans};
  const Int ones[] = {1, 1}, twos[] = {2, 2}, threes[] = {3, 3};
  const Real alphas[] = {1, 2}, betas[] = {0, 0};
  call(cblas + "gemm_batch" + suffix, kRowMajor, plain, plain, ones, twos, threes, alphas, as, threes, bs,
       twos, betas, cs, twos, i2, ones);
  EXPECT_EQ(c, (Reals{58, 64, 278, 308}));

  if (!has_fortran) return;
  call(prefix + type + "gemm_" + suffix, "n", "N", &i2, &i2, &i3, &one, b, &i2, a, &i3, &zero, fresh(4), &i2);
  EXPECT_EQ(c, product);
  call(prefix + type + "gemv_" + suffix, "c", &i3, &i2, &one, a, &i3, b, &back, &zero, fresh(2), &i1);
  EXPECT_EQ(c, (Reals{46, 118}));
}

template <typename Real>
void check_spellings() {
  for (const char* prefix : {"", "scipy_"}) {
    check_spelling<int32_t, Real>(prefix, "");
    check_spelling<int64_t, Real>(prefix, "64_");
  }
  check_spelling<int64_t, Real>("", "_64", false);
}

TEST(Blas, HasEachRoutineInEachSpelling) {
  check_spellings<float>();
  check_spellings<double>();
}

// A misaligned C sends the call to the plain loop.
TEST(Blas, Takes16BitInputsWhereverTheResultLies) {
  const auto check = [](const char* name, const std::vector<uint16_t>& a,
                        const std::vector<float>& expected) {
    for (const int offset : {0, 1}) {
      alignas(float) char bytes[4 * sizeof(float) + 1];
      // Column-major 4x1 times its own first element.
      call(name, kColumnMajor, kNoTrans, kTrans, 4, 1, 1, 2.0F, a.data(), 4, a.data(), 1, 0.0F,
           bytes + offset, 4);
      std::vector<float> c(4);
      std::memcpy(c.data(), bytes + offset, 4 * sizeof(float));
      EXPECT_EQ(c, expected) << name << " " << offset;
    }
  };
  for (const char* name : {"cblas_sbgemm", "scipy_cblas_sbgemm", "cblas_gemm_bf16bf16f32"})
    check(name, {0x3f80, 0xc040, 0x7f80, 0x3f00}, {2, -6, INFINITY, 1});
  for (const char* name : {"cblas_shgemm", "scipy_cblas_shgemm", "cblas_gemm_f16f16f32"})
    check(name, {0x3c00, 0xc200, 0x7c00, 0x0001}, {2, -6, INFINITY, 0x1p-23});
}

TEST(Blas, AlphaOfZeroReadsNeitherInput) {
  const double* const none = nullptr;
  Doubles c = {1, 2, 3, 4};
  call("cblas_dgemm", kRowMajor, kNoTrans, kNoTrans, 2, 2, 5, 0.0, none, 5, none, 2, 2.0, c.data(), 2);
  EXPECT_EQ(c, (Doubles{2, 4, 6, 8}));
  call("cblas_dgemv", kRowMajor, kNoTrans, 2, 5, 0.0, none, 5, none, 2, -1.0, c.data(), -2);
  EXPECT_EQ(c, (Doubles{-2, 4, -6, 8}));
  c.assign(4, NAN);
  call("cblas_dgemm", kColumnMajor, kTrans, kNoTrans, 2, 2, 5, 0.0, none, 5, none, 5, 0.0, c.data(), 2);
  EXPECT_EQ(c, Doubles(4, 0));
}

TEST(Blas, AnEmptySumScalesCInGemmButNotInGemv) {
  const double* const none = nullptr;
  Doubles c = {1, 2};
  refusal.clear();
  call("cblas_dgemm", kRowMajor, kNoTrans, kNoTrans, 1, 2, 0, double{INFINITY}, none, 0, none, 2, 3.0,
       c.data(), 2);
  call("cblas_dgemm", kRowMajor, kNoTrans, kNoTrans, 0, 2, 4, 1.0, none, 4, none, 2, 0.0, c.data(), 2);
  call("cblas_dgemv", kRowMajor, kNoTrans, 2, 0, 1.0, none, 1, none, 1, 0.0, c.data(), 1);
  EXPECT_EQ(c, (Doubles{3, 6}));
  EXPECT_EQ(refusal, "");
}

TEST(Blas, ANanTimesZeroIsStillNan) {
  const double a[] = {NAN, 1, 1, 1}, zeros[] = {0, 0};
  double y[2];
  for (const int transpose : {kNoTrans, kTrans}) {
    call("cblas_dgemv", kRowMajor, transpose, 2, 2, 1.0, a, 2, zeros, 1, 0.0, y, 1);
    EXPECT_TRUE(std::isnan(y[0]) && y[1] == 0);
  }
}

TEST(Blas, GemvTakesAnyIncrementsAtAnyLength) {
  for (const auto& [m, n] : {std::pair(3, 5), {37, 61}, {700, 9}, {13, 1500}}) {
    const Doubles a = pattern(m * n, 1), x = pattern(n, 2), y = pattern(m, 3);
    Doubles expected = y, transposed(m * n);
    add_product(m, 1, n, a.data(), x.data(), expected.data());
    for (int i = 0; i < m * n; ++i) transposed[i % n * m + i / n] = a[i];
    const auto spread = [](const Doubles& dense, int increment) {
      Doubles spaced(dense.size() * std::abs(increment), 99);
      for (int i = 0, last = dense.size() - 1; i <= last; ++i)
        spaced[increment * (increment > 0 ? i : i - last)] = dense[i];
      return spaced;
    };
    for (const auto& [incx, incy] : {std::pair(1, 1), {-1, 1}, {1, -3}, {2, 2}}) {
      Doubles by_rows = spread(y, incy), by_columns = by_rows;
      call("cblas_dgemv", kRowMajor, kNoTrans, m, n, 1.0, a.data(), n, spread(x, incx).data(), incx, 1.0,
           by_rows.data(), incy);
      call("cblas_dgemv", kColumnMajor, kNoTrans, m, n, 1.0, transposed.data(), m, spread(x, incx).data(),
           incx, 1.0, by_columns.data(), incy);
      EXPECT_EQ(by_rows, spread(expected, incy));
      EXPECT_EQ(by_columns, by_rows);
    }
  }
}

TEST(Blas, BatchesMayBeSpacedInAnyWay) {
  constexpr int kM = 5, kN = 7, kK = 3, kCount = 4, kRoom = 40;
  const Doubles a = pattern(kCount * kRoom, 1), b = pattern(kCount * kRoom, 2);
  // Where each item's A and C lie: evenly, backwards, with one C for all, and unevenly.
  for (const std::vector<int>& places : {std::vector{0, 1, 2, 3}, {3, 2, 1, 0}, {1, 1, 1, 1}, {2, 0, 1, 3}}) {
    Doubles expected(kCount * kRoom, 1), listed = expected, strided = expected;
    const double *as[kCount], *bs[kCount];
    double* cs[kCount];
    for (int i = 0; i < kCount; ++i) {
      as[i] = &a[places[i] * kRoom], bs[i] = &b[i * kRoom], cs[i] = &listed[places[i] * kRoom];
      add_product(kM, kN, kK, as[i], bs[i], &expected[places[i] * kRoom]);
    }
    const double one = 1;
    call("cblas_dgemm_batch", kColumnMajor, &kNoTrans, &kNoTrans, &kN, &kM, &kK, &one, bs, &kN, as, &kK, &one,
         cs, &kN, 1, &kCount);
    EXPECT_EQ(listed, expected);
    if (places[0] == 2) continue;
    const int step = (places[1] - places[0]) * kRoom;
    call("cblas_dgemm_batch_strided", kColumnMajor, kNoTrans, kNoTrans, kN, kM, kK, one, bs[0], kN, kRoom,
         as[0], kK, step, one, &strided[places[0] * kRoom], kN, step, kCount);
    EXPECT_EQ(strided, expected);
  }
}

TEST(Blas, NeverChecksOverlap) {
  double value = 3;
  refusal.clear();
  testing::internal::CaptureStderr();
  call("cblas_dgemm", kRowMajor, kNoTrans, kNoTrans, 1, 1, 1, 1.0, &value, 1, &value, 1, 0.0, &value, 1);
  EXPECT_EQ(testing::internal::GetCapturedStderr() + refusal, "");
  EXPECT_EQ(value, 9);
}

TEST(Blas, ABadArgumentGoesToXerblaAndLeavesCAlone) {
  const double a[4] = {};
  Doubles c(4, 1);
  call("cblas_dgemm", kColumnMajor, kNoTrans, kNoTrans, 2, 2, 2, 1.0, a, 1, a, 2, 0.0, c.data(), 2);
  EXPECT_EQ(refusal, "DGEMM 8");
  call("cblas_dgemv", 0, kNoTrans, 2, 2, 1.0, a, 2, a, 1, 0.0, c.data(), 1);
  EXPECT_EQ(refusal, "DGEMV 0");
  call("cblas_dgemm_batch_strided", kRowMajor, kNoTrans, kNoTrans, 2, 2, 2, 1.0, a, 2, 0, a, 2, 0, 0.0,
       c.data(), 2, 4, -1);
  EXPECT_EQ(refusal, "DGEMM 14");
  EXPECT_EQ(c, Doubles(4, 1));
}

}  // namespace
