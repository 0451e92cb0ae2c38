#include <vector>

#include "absl/strings/match.h"
#include "backends/cpu/cpu_test.h"

namespace gd::cpu {
namespace {

constexpr int kN = 300, kK = 37;

// B[k, n] is a small integer, which bf16 holds exactly.
int weight(int k, int n) { return (k * 7 + n * 3) % 11 - 5; }

std::vector<char> pack(const EngineOptions& options, bool transposed, char filler) {
  Problem problem = make_problem(1, kN, kK, 1, DType::kBF16);
  problem.trans_b = transposed;
  std::vector<uint16_t> b(kN * kK);
  for (int k = 0; k < kK; ++k) {
    for (int n = 0; n < kN; ++n)
      store_element(DType::kBF16, b.data(), transposed ? n * kK + k : k * kN + n, weight(k, n));
  }
  const auto engine = open(options);
  std::vector<char> packed(engine->packed_bytes(problem).value(), filler);
  EXPECT_OK(engine->pack(problem, dense_strides(problem), b.data(), packed.data()));
  return packed;
}

// Multiplies rows of ones by the weights, and checks the sums if that succeeds.
absl::Status multiply(const Engine& engine, int m, int n, DType a_type, const std::vector<char>& packed) {
  const Problem problem{m, n, kK, 1, a_type, DType::kBF16, DType::kF32, false, false, false, /*packed=*/true};
  const Strides strides = dense_strides(problem);
  std::vector<float> a(m * kK), c(m * n);
  for (int i = 0; i < m * kK; ++i) store_element(a_type, a.data(), i, 1);
  const auto plan = engine.plan(problem, strides, engine.default_config(problem, strides).value()).value();
  absl::Status status = plan->run({a.data(), packed.data(), c.data()});
  for (int i = 0; status.ok() && i < m * n; ++i) {
    int sum = 0;
    for (int k = 0; k < kK; ++k) sum += weight(k, i % n);
    if (c[i] != sum) status = absl::DataLossError("a wrong sum");
  }
  return status;
}

TEST(Weights, AreTheSameBytesForEveryLayoutAndThreadCountAndServeEveryCall) {
  for (const std::string& isa : instruction_sets()) {
    const std::vector<char> packed = pack({.threads = 1, .isa = isa}, false, 'x');
    EXPECT_EQ(pack({.threads = 3, .isa = isa}, true, 'y'), packed) << isa;
    for (const int m : {1, 5, 130}) {
      EXPECT_OK(multiply(*open({.threads = m % 4, .isa = isa}), m, kN, DType::kBF16, packed)) << isa;
      EXPECT_OK(multiply(*open({.threads = m % 4, .isa = isa}), m, kN, DType::kF32, packed)) << isa;
    }
  }
}

TEST(Weights, OfAnotherKindAreRefused) {
  const auto engine = open({});
  const auto refused = [&](const std::vector<char>& packed, int n, const char* cause) {
    return absl::StrContains(multiply(*engine, 1, n, DType::kF32, packed).message(), cause);
  };
  std::vector<char> packed = pack({}, false, 0);
  EXPECT_TRUE(refused(packed, kN - 1, "N=300, K=37"));
  ++packed[8];
  EXPECT_TRUE(refused(packed, kN, "pack them again"));
  ++packed[0];
  EXPECT_TRUE(refused(packed, kN, "not packed weights"));
  if (engine->device().family.starts_with("avx")) {
    EXPECT_TRUE(refused(pack({.isa = "portable"}, false, 0), kN, "another instruction set"));
  }
}

}  // namespace
}  // namespace gd::cpu
