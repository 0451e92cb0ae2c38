// One suite for every device. docs/benchmarking.md lists the variables that scale it or pick one case.
#include "support/conformance.h"

#include <gtest/gtest.h>

#include <iostream>

#include "backends/cpu/backend.h"
#include "dispatch/backends.h"
#include "support/exact.h"

namespace gd::testing {
namespace {

struct Target {
  std::string backend;
  std::string isa;
  // What the device must run. The suite passes over anything else that it calls unimplemented.
  std::vector<std::string> types;
  std::vector<std::string> features;
  ConformanceOptions options;
};

void PrintTo(const Target& target, std::ostream* out) {
  *out << target.backend << (target.isa.empty() ? "" : "_") << target.isa;
}

std::vector<Target> cpu_targets() {
  std::vector<Target> all;
  for (const std::string& isa : cpu::instruction_sets()) {
    all.push_back({"cpu",
                   isa,
                   {"f32", "f64", "f16", "bf16", "i8", "u8", "f16,out=f32", "bf16,out=f32", "f32,b=f16",
                    "f32,b=bf16", "i8,out=f32", "u8,out=f32"},
                   {"NT", "TN", "TT", "beta", "broadcast_a", "broadcast_b", "bias", "bias=row", "relu",
                    "silu", "gelu", "gelu_tanh", "row_scale", "col_scale", "packed"}});
  }
  return all;
}

std::vector<Target> targets() {
  std::vector<Target> all = cpu_targets();
  all.push_back(
      {"cuda",
       "",
       {"f32", "f64", "f16", "bf16", "i8", "f16,out=f32", "bf16,out=f32", "f32,tf32", "f16,acc=f16"},
       {"NT", "TN", "TT", "beta", "broadcast_a", "broadcast_b", "bias", "bias=row", "relu", "silu", "gelu",
        "gelu_tanh"}});
  // Each run compiles a kernel, so this is a sample that steps through the regimes and the types together.
  all.push_back({"opencl",
                 "",
                 {"f32", "f64", "f16", "bf16", "u8", "i8,out=f32"},
                 {"NT", "TN", "beta", "bias"},
                 {.cases = 14, .step = 24, .max_configs = 1}});
  return all;
}

class DeviceTest : public ::testing::TestWithParam<Target> {
 protected:
  static bool on_cpu() { return GetParam().backend == "cpu"; }

  void SetUp() override {
    // Three threads split the work unevenly, and do so on any machine.
    auto engine = open_engine(GetParam().backend,
                              {.threads = on_cpu() ? 3 : 0, .isa = GetParam().isa, .save_programs = false});
    if (!on_cpu() && !engine.ok()) GTEST_SKIP() << engine.status().message();
    ASSERT_TRUE(engine.ok()) << engine.status();
    engine_ = *std::move(engine);
  }

  // The first candidates of each strategy.
  std::vector<Config> configs(const Problem& problem, const Strides& strides, int each) const {
    std::vector<Config> chosen = engine_->candidates(problem, strides);
    std::map<std::string, int> seen;
    std::erase_if(chosen, [&](const Config& config) { return ++seen[config.strategy] > each; });
    EXPECT_FALSE(chosen.empty()) << gd::to_string(problem);
    return chosen;
  }

  std::unique_ptr<Engine> engine_;
};

// Tests that would compile too many kernels on another device, or need tens of gigabytes there.
using CpuTest = DeviceTest;

TEST_P(DeviceTest, Conforms) {
  const Target& target = GetParam();
  ConformanceOptions options = target.options.with_environment();
  options.host_memory = on_cpu();
  const ConformanceReport report = run_conformance(*engine_, options);
  std::cout << to_string(report);
  EXPECT_EQ(report.failed, 0);

  if (options.cases < target.options.cases || (options.step > 1 && options.seed != 1)) return;
  for (const auto& [strategy, runs] : report.strategies) EXPECT_GT(runs, 0) << strategy;
  for (const std::string& type : target.types) EXPECT_TRUE(report.types.contains(type)) << type;
  for (const std::string& word : target.features) EXPECT_TRUE(report.features.contains(word)) << word;
}

TEST_P(DeviceTest, SumsOfHalvesAreNotKeptInHalves) {
  const auto one = [](int64_t, int64_t, int64_t) { return 1; };
  // In f16 a sum of ones stops at 2048. The other's products are 2^14 for half of K, and then take it all
  // back.
  const auto there_and_back = [](int64_t, int64_t k, int64_t) {
    return k < 2048 ? 128 : k < 4095 ? -128 : -127;
  };
  const Pattern patterns[] = {{one, one}, {[](int64_t, int64_t, int64_t) { return 128; }, there_and_back}};
  std::vector<std::string> problems = {"8,16,4096,1,f16"};
  if (GetParam().backend != "opencl")
    problems.insert(problems.end(), {"1,40,4096,1,f16,NT", "24,3,4096,2,f16,TN", "32,32,4096,1,f16,NT"});
  for (const std::string& text : problems) {
    const Problem problem = parse_problem(text).value();
    const Strides strides = dense_strides(problem);
    const std::vector<Config> tried = configs(problem, strides, GetParam().backend == "opencl" ? 1 : 12);
    for (const Pattern& pattern : patterns)
      EXPECT_EQ(check_exactly(*engine_, problem, strides, pattern, tried), absl::OkStatus());
  }
}

const Pattern kSmallNumbers = {
    [](int64_t item, int64_t i, int64_t k) { return (item + 2 * i + k) % 3; },
    [](int64_t item, int64_t k, int64_t j) { return (3 * item + k + 2 * j) % 5 - 2; }};

TEST_P(CpuTest, ReachesOffsetsPast32Bits) {
  // Far enough that the sums of strides overflow 32 bits, signed or not, whether they count bytes or
  // elements.
  constexpr int64_t kFar = (int64_t{1} << 32) + 16;
  for (const char* shape : {"3,3,3,3,", "1,37,40,2,", "29,2,21,2,", "19,70,33,2,"}) {
    for (const char* words : {"f32", "f32,NT", "f64,TN", "f16,TT", "bf16,NT", "u8"}) {
      const Problem dense = parse_problem(std::string(shape) + words).value();
      Strides far_items = dense_strides(dense);
      far_items.batch_a = far_items.batch_b = far_items.batch_c = kFar;
      for (const Strides& strides : {far_items, Strides{kFar, kFar, kFar, 70 * kFar, 70 * kFar, 70 * kFar}}) {
        const Problem problem = with_strides(dense, strides);
        EXPECT_EQ(check_exactly(*engine_, problem, strides, kSmallNumbers, configs(problem, strides, 4)),
                  absl::OkStatus());
      }
    }
  }
}

TEST_P(CpuTest, RunsAConfigOfAnotherInstructionSetRightOrRefusesIt) {
  int ran = 0;
  for (const std::string& isa : cpu::instruction_sets()) {
    const auto other = open_engine("cpu", {.threads = 8, .isa = isa}).value();
    for (const char* text : {"40,70,50,1,f32", "2,90,70,1,bf16,NT", "33,65,40,1,u8", "4,4,4,30,f32"}) {
      const Problem problem = parse_problem(text).value();
      const Strides strides = dense_strides(problem);
      std::vector<Config> foreign = other->candidates(problem, strides);
      foreign.resize(std::min<size_t>(foreign.size(), 40));
      std::erase_if(foreign,
                    [&](const Config& config) { return !engine_->check(problem, strides, config).ok(); });
      ran += std::ssize(foreign);
      EXPECT_EQ(check_exactly(*engine_, problem, strides, kSmallNumbers, foreign), absl::OkStatus()) << isa;
    }
  }
  EXPECT_GT(ran, 10);
}

INSTANTIATE_TEST_SUITE_P(All, CpuTest, ::testing::ValuesIn(cpu_targets()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(All, DeviceTest, ::testing::ValuesIn(targets()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace gd::testing
