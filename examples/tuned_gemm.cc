// Runs 1024,1024,1024,1,f16 on the best kernel that a database knows, checks the answer and prints the speed.
//
//   gemmdb tune 1024,1024,1024,1,f16 --db gemm.db
//   example_tuned_gemm gemm.db
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <gemmdispatch/gemmdispatch.hpp>
#include <random>
#include <vector>

namespace {

using gemmdispatch::F16;
using gemmdispatch::row_major;

constexpr int64_t kSize = 1024;

void require(const gemmdispatch::Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", status.message().c_str());
  std::exit(1);
}

// The f16 of a whole number from -2047 to 2047, all of which it holds exactly.
F16 to_f16(int value) {
  if (value == 0) return F16{0};
  int exponent = 25, mantissa = std::abs(value);
  for (; mantissa < 1024; mantissa *= 2) --exponent;
  return static_cast<F16>((value < 0 ? 0x8000 : 0) | exponent << 10 | (mantissa - 1024));
}

// With elements of -1, 0 and 1 no sum is rounded, so the answer must be exact.
struct Input {
  std::vector<int> values;
  std::vector<F16> halves;

  explicit Input(unsigned seed) {
    std::mt19937 random(seed);
    for (int64_t i = 0; i < kSize * kSize; ++i) {
      values.push_back(static_cast<int>(random() % 3) - 1);
      halves.push_back(to_f16(values.back()));
    }
  }
};

int64_t count_wrong(const Input& a, const Input& b, const std::vector<F16>& c) {
  int64_t wrong = 0;
  for (int64_t i = 0; i < kSize; ++i) {
    std::vector<int> row(kSize);
    for (int64_t k = 0; k < kSize; ++k) {
      const int factor = a.values[i * kSize + k];
      for (int64_t j = 0; j < kSize; ++j) row[j] += factor * b.values[k * kSize + j];
    }
    for (int64_t j = 0; j < kSize; ++j) wrong += c[i * kSize + j] != to_f16(row[j]);
  }
  return wrong;
}

}  // namespace

int main(int argc, char** argv) {
  const Input a(1), b(2);
  std::vector<F16> c(kSize * kSize);

  auto context = gemmdispatch::Context::create({.database = argc > 1 ? argv[1] : ""});
  require(context);
  // context->gemm(a, b, c) would do the same in one step. A Plan also tells which kernel it got.
  auto plan = context->plan(row_major(a.halves.data(), kSize, kSize),
                            row_major(b.halves.data(), kSize, kSize), row_major(c.data(), kSize, kSize));
  require(plan);
  const gd_plan_info info = plan->info();
  std::printf("%s runs on %s (%s)\n", info.problem, info.config, info.source);

  std::vector<double> seconds(21);
  for (double& elapsed : seconds) {
    const auto start = std::chrono::steady_clock::now();
    require(plan->run(a.halves.data(), b.halves.data(), c.data()));
    elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  if (const int64_t wrong = count_wrong(a, b, c); wrong != 0) {
    std::fprintf(stderr, "%lld elements are wrong\n", static_cast<long long>(wrong));
    return 1;
  }
  std::sort(seconds.begin(), seconds.end());
  std::printf("every element is right; %.1f GFLOP/s (median of %zu runs)\n",
              2e-9 * kSize * kSize * kSize / seconds[seconds.size() / 2], seconds.size());
  return 0;
}
