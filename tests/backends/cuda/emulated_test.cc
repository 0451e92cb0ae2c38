// Our kernels' own source and the plans that launch them, run on the host.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "backends/cuda/directed_cases.h"
#include "backends/cuda/emulator/engine.h"
#include "dispatch/shipped.h"
#include "store/winner_table.h"
#include "support/conformance.h"

namespace gd {
namespace {

using ::testing::HasSubstr;

TEST(EmulatedCuda, Conforms) {
  // The first cases of a cycle cover every regime in each type that has kernels of its own.
  const testing::ConformanceOptions options{
      .cases = 133, .max_work = 1 << 16, .max_configs = 1, .host_memory = true};
  const auto report = testing::run_conformance(*emulator::make_engine(), options.with_environment());
  EXPECT_EQ(report.failed, 0) << to_string(report);
  for (const char* strategy :
       {"Staged", "SplitK", "Warpgroup", "PaddedWarpgroup", "PaddedSplitK", "EpilogueOnly"}) {
    EXPECT_TRUE(report.strategies.contains(strategy)) << strategy;
  }
}

// A row that has gone stale, or that no kernel takes any more, must be tuned again or dropped.
TEST(EmulatedCuda, TakesHoppersShippedRows) {
  const std::unique_ptr<Engine> engine = emulator::make_engine();
  int checked = 0;
  for (const ShippedTable& table : shipped_tables()) {
    const auto is_hopper = [&](const Device& device) { return device.family == engine->device().family; };
    const std::vector<DeviceWinners> devices = parse_winner_table(table.text, table.name, is_hopper).value();
    for (const auto& [device, rows] : devices) {
      for (const Winner& row : rows) {
        if (row.strategy().ends_with("CublasLt")) continue;  // only a card can judge those
        const Problem problem = parse_problem(row.problem).value();
        EXPECT_EQ(row.version, engine->version(row.strategy())) << row.problem;
        EXPECT_EQ(engine->check(problem, dense_strides(problem), parse_config(row.config).value()),
                  absl::OkStatus())
            << row.problem;
        ++checked;
      }
    }
  }
  EXPECT_GT(checked, 0);
}

TEST(EmulatedCuda, PassesTheDirectedCases) {
  EXPECT_THAT(
      testing::run_directed_cases(*emulator::make_engine(), true, "PaddedSplitK blocks_per_sm=0 tiles=256"),
      ::testing::IsEmpty());
}

std::string refusal(const char* problem_text, const char* config) {
  const Problem problem = *parse_problem(problem_text);
  return std::string(
      emulator::make_engine()->check(problem, dense_strides(problem), *parse_config(config)).message());
}

TEST(EmulatedCuda, SaysWhyAConfigCannotRun) {
  const char* decode = "1,64,64,1,f16,NT";
  EXPECT_EQ(refusal(decode, "Dot lanes=32 threads=128 prefetch=1"), "");
  EXPECT_THAT(refusal(decode, "Reshaped mr=4"), HasSubstr("no strategy Reshaped"));
  EXPECT_THAT(refusal(decode, "Dot lanes=33 threads=128 prefetch=1"), HasSubstr("lanes must be one of"));
  EXPECT_THAT(refusal(decode, "Dot lanes=32 threads=128"), HasSubstr("prefetch must be one of"));
  EXPECT_THAT(refusal(decode, "Dot lanes=32 threads=128 prefetch=1 x=1"), HasSubstr("does not know"));
  EXPECT_THAT(refusal(decode, "Dot lanes=256 threads=128 prefetch=1"), HasSubstr("at most threads"));
  EXPECT_THAT(refusal("1,64,63,1,f16,NT", "Dot lanes=32 threads=128 prefetch=1"), HasSubstr("does not take"));
  EXPECT_THAT(refusal("4,4,4,1,f32", "Staged tile_m=16 tile_n=16 block_kb=8 threads=64 prefetch=0"),
              HasSubstr("no kernel is built"));
  EXPECT_THAT(
      refusal("512,512,512,1,f16", "Warpgroup tile_m=128 tile_n=256 split_k=1 stages=16 prefetch_mb=0"),
      HasSubstr("shared memory"));
  EXPECT_THAT(refusal("512,512,64,1,f16", "Warpgroup tile_m=64 tile_n=64 split_k=2 stages=2 prefetch_mb=0"),
              HasSubstr("too short"));
}

TEST(EmulatedCuda, NamesWhatItDoesNotTake) {
  for (const auto& [text, missing] : {std::pair{"8,8,8,1,f16,packed", "packed weights"},
                                      {"8,8,8,1,u8", "unsigned inputs"},
                                      {"8,8,8,1,f32,b=f16", "two types"}}) {
    const Problem problem = *parse_problem(text);
    const absl::Status status =
        emulator::make_engine()->default_config(problem, dense_strides(problem)).status();
    EXPECT_TRUE(absl::IsUnimplemented(status)) << text;
    EXPECT_THAT(std::string(status.message()), HasSubstr(missing));
  }
}

}  // namespace
}  // namespace gd
