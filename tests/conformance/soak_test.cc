// Many small problems, where the conformance test runs a few of every size. `tools/test --soak` scales it up.
#include <gtest/gtest.h>

#include <iostream>

#include "backends/cpu/backend.h"
#include "support/conformance.h"
#include "support/scale.h"

namespace gd::testing {
namespace {

// Splits work as a pool does, without the cost of waking threads.
void run_backwards(void* /*pool*/, int64_t count, void (*task)(void*, int64_t), void* argument) {
  while (count-- > 0) task(argument, count);
}

TEST(Soak, EveryStrategyIsRightOnRandomProblems) {
  struct Tier {
    int64_t problems;
    int64_t max_work;
    EngineOptions engine;
  };
  const Tier tiers[] = {{9500, 1 << 12, {.threads = 2, .parallel_for = {run_backwards}}},
                        {490, 1 << 18, {.threads = 5, .parallel_for = {run_backwards}}},
                        {10, 1 << 24, {.threads = 3}}};
  const std::vector<std::string> sets = cpu::instruction_sets();
  int64_t next_case = 0, problems = 0, runs = 0;
  std::map<std::string, int64_t> strategies;
  for (Tier tier : tiers) {
    for (const std::string& isa : sets) {
      tier.engine.isa = isa;
      const auto engine = cpu::backend().open(tier.engine).value();
      // Those that the CPU declines, such as 8-bit floats, do not count.
      for (int64_t left = scaled(tier.problems) / std::ssize(sets) + 1; left > 0;) {
        const ConformanceReport report = run_conformance(*engine, {.seed = seed(2),
                                                                   .first_case = next_case,
                                                                   .cases = left,
                                                                   .max_work = tier.max_work,
                                                                   .max_configs = 1,
                                                                   .host_memory = true});
        ASSERT_EQ(report.failed, 0) << isa << ", " << tier.engine.threads
                                    << " threads: " << to_string(report);
        next_case += left;
        problems += left - report.unimplemented;
        left = report.unimplemented;
        runs += report.runs;
        for (const auto& [name, count] : report.strategies) strategies[name] += count;
      }
    }
  }
  std::cout << problems << " problems, " << runs << " runs\n";
  for (const auto& [name, count] : strategies) {
    std::cout << "  " << name << ": " << count << '\n';
    EXPECT_GT(count, 0) << name;
  }
}

}  // namespace
}  // namespace gd::testing
