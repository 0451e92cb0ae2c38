// One suite for every device. docs/tuning.md lists the variables that scale it or pick one case.
#include "support/conformance.h"

#include <gtest/gtest.h>

#include <iostream>

#include "backends/cpu/backend.h"
#include "dispatch/backends.h"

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

std::vector<Target> targets() {
  std::vector<Target> all;
  for (const std::string& isa : cpu::instruction_sets()) {
    all.push_back({"cpu",
                   isa,
                   {"f32", "f64", "f16", "bf16", "i8", "u8", "f16,out=f32", "bf16,out=f32", "f32,b=f16",
                    "f32,b=bf16", "i8,out=f32", "u8,out=f32"},
                   {"NT", "TN", "TT", "beta", "broadcast_a", "broadcast_b", "bias", "bias=row", "relu",
                    "silu", "gelu", "gelu_tanh", "row_scale", "col_scale", "packed"}});
  }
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

class DeviceTest : public ::testing::TestWithParam<Target> {};

TEST_P(DeviceTest, Conforms) {
  const Target& target = GetParam();
  const bool on_cpu = target.backend == "cpu";
  // Three threads split the work unevenly, and do so on any machine.
  const auto engine =
      open_engine(target.backend, {.threads = on_cpu ? 3 : 0, .isa = target.isa, .save_programs = false});
  if (!on_cpu && !engine.ok()) GTEST_SKIP() << engine.status().message();
  ASSERT_TRUE(engine.ok()) << engine.status();

  ConformanceOptions options = target.options.with_environment();
  options.host_memory = on_cpu;
  const ConformanceReport report = run_conformance(**engine, options);
  std::cout << to_string(report);
  EXPECT_EQ(report.failed, 0);

  if (options.cases < target.options.cases || (options.step > 1 && options.seed != 1)) return;
  for (const auto& [strategy, runs] : report.strategies) EXPECT_GT(runs, 0) << strategy;
  for (const std::string& type : target.types) EXPECT_TRUE(report.types.contains(type)) << type;
  for (const std::string& word : target.features) EXPECT_TRUE(report.features.contains(word)) << word;
}

INSTANTIATE_TEST_SUITE_P(All, DeviceTest, ::testing::ValuesIn(targets()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace gd::testing
