// Planning, for devices that are only described.
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "backends/opencl/planning/guesses.h"
#include "backends/opencl/planning/layout.h"
#include "core/status.h"
#include "support/cases.h"

namespace gd::opencl {
namespace {

constexpr Hardware kDesktop{.doubles = true,
                            .compute_units = 80,
                            .real_local = true,
                            .local_bytes = 48 << 10,
                            .max_group = 1024,
                            .max_group_sides = {1024, 1024, 64},
                            .max_buffer_bytes = int64_t{1} << 34,
                            .image_width = 4096,
                            .image_height = 4096};
constexpr Hardware kPhone{.compute_units = 4,
                          .local_bytes = 16 << 10,
                          .max_group = 32,
                          .max_group_sides = {32, 32, 32},
                          .max_buffer_bytes = 1 << 28};
constexpr Hardware kCpu{.cpu = true,
                        .doubles = true,
                        .compute_units = 8,
                        .vector_bytes = 32,
                        .max_buffer_bytes = int64_t{1} << 34};

absl::StatusOr<Recipe> recipe(const Hardware& hardware, const Problem& problem, const Config& config) {
  const Strides strides = dense_strides(problem);
  const Call call{hardware, problem, strides};
  GD_ASSIGN_OR_RETURN(const Tiling tiling, read_tiling(call, config));
  return make_recipe(call, tiling);
}

Config first_guess(const Hardware& hardware, const Problem& problem) {
  const Strides strides = dense_strides(problem);
  const Call call{hardware, problem, strides};
  for (const Tiling& guess : guesses(call)) {
    if (Config config = to_config(call, guess); recipe(hardware, problem, config).ok()) return config;
  }
  return {};
}

// Where the Arm Compute Library's reshape kernels put element (x, k), in rows of `pitch`.
int64_t arm_position(const Blocks& b, int64_t pitch, int x, int k) {
  const int slot = x / b.x0 % b.group;
  const int length = b.along_k ? b.k0 : b.x0;
  const int line = b.along_k ? x % b.x0 : k % b.k0;
  const int within = b.along_k ? k % b.k0 : x % b.x0;
  return x / b.x0 / b.group * pitch + k / b.k0 * b.group * b.x0 * b.k0 + within +
         (b.interleaved ? (line * b.group + slot) * length : slot * b.x0 * b.k0 + line * length);
}

TEST(Planning, ReshapesAsArmDoes) {
  for (const int flags : {0, 1, 2, 3}) {
    const Blocks blocks{.x0 = 3, .k0 = 4, .group = 2, .interleaved = flags % 2 == 1, .along_k = flags >= 2};
    const Layout layout = reshaped({.x_size = 14}, 10, blocks, DType::kF32);
    const View& v = layout.view;
    EXPECT_EQ(layout.elements, 3 * 72);
    for (int x = 0; x < 14; ++x) {
      for (int k = 0; k < 10; ++k) {
        ASSERT_EQ(x / 3 / v.group * v.group_stride + x / 3 % v.group * v.slot_stride + x % 3 * v.x_stride +
                      k / 4 * v.block_stride + k % 4 * v.k_stride,
                  arm_position(blocks, 72, x, k));
      }
    }
  }
}

TEST(Planning, EveryDeviceHasADefaultForEveryCase) {
  for (const Hardware& hardware : {kDesktop, kPhone, kCpu}) {
    for (int64_t index = 0; index < testing::cases_per_cycle(); ++index) {
      const testing::Case drawn = testing::make_case(1, index, int64_t{1} << 30);
      if (!Call{hardware, drawn.problem, drawn.strides}.check().ok()) continue;
      EXPECT_NE(first_guess(hardware, drawn.problem).strategy, "") << to_string(drawn);
    }
  }
}

TEST(Planning, DefaultsSuitTheDevice) {
  const auto strategy = [](const Hardware& hardware, const char* problem) {
    return first_guess(hardware, parse_problem(problem).value()).strategy;
  };
  EXPECT_EQ(strategy(kDesktop, "4096,4096,4096,1,f32"), "LocalTiled");
  EXPECT_EQ(strategy(kPhone, "1024,1024,1024,1,f16"), "Reshaped");
  EXPECT_EQ(strategy(kDesktop, "1,4096,4096,1,f16,NT"), "FewRows");
  EXPECT_EQ(strategy(kDesktop, "8,8,200000,1,f32,TN"), "SplitK");
  const Config decode = first_guess(kDesktop, parse_problem("1,4096,4096,1,f16,packed").value());
  EXPECT_GT(decode.get("wg_k"), 1);
  EXPECT_EQ(decode.get("splits"), 1) << "one launch will do";
}

TEST(Planning, AnyMGetsTheFewProgramsOfThePowersOfTwo) {
  for (const Hardware& hardware : {kDesktop, kPhone, kCpu}) {
    for (const char* text : {"1,768,768,1,f32", "1,4096,4096,1,f16,NT,bias", "1,3072,768,1,bf16,packed",
                             "1,10,9000,1,f32,TN", "1,64,100,12,f16,NT"}) {
      Problem problem = parse_problem(text).value();
      const auto programs_for = [&](int64_t m) {
        problem.m = m;
        const Recipe made = recipe(hardware, problem, first_guess(hardware, problem)).value();
        std::set<std::string> programs;
        for (const Launch& launch : made.launches) programs.insert(launch.kernel + launch.options);
        return programs;
      };
      std::set<std::string> ready;
      for (int64_t m = 1; m <= 4096; m *= 2) ready.merge(programs_for(m));
      EXPECT_LE(ready.size(), 10) << text;
      for (int64_t m = 1; m <= 4096; m += 1 + m / 50) {
        EXPECT_TRUE(std::ranges::includes(ready, programs_for(m))) << text << " with M = " << m;
      }
    }
  }
}

TEST(Planning, SizesAndGroupingAreArguments) {
  const auto programs = [](const char* problem, const std::string& grouping) {
    const Config config = parse_config("Reshaped m0=4 n0=8 k0=4 transpose_rhs=0 " + grouping).value();
    const Recipe made = recipe(kDesktop, parse_problem(problem).value(), config).value();
    std::string all;
    for (const Launch& launch : made.launches) all += launch.options;
    return all;
  };
  EXPECT_EQ(programs("1,64,64,1,f32", "v0=1 h0=1 interleave_lhs=0 interleave_rhs=0"),
            programs("999,77,301,5,f32", "v0=3 h0=7 interleave_lhs=1 interleave_rhs=1"));
}

TEST(Planning, RefusesWithTheCause) {
  const auto refuses = [](const Hardware& hardware, const char* problem, const std::string& config,
                          const char* cause) {
    const absl::Status status =
        recipe(hardware, parse_problem(problem).value(), parse_config(config).value()).status();
    EXPECT_TRUE(absl::StrContains(status.message(), cause)) << config << ": " << status;
  };
  const char* square = "512,512,512,1,f32";
  const std::string image =
      "ReshapedOnlyRHS m0=4 k0=4 interleave_rhs=0 transpose_rhs=0 export_to_cl_image_rhs=1 ";
  refuses(kPhone, "8,8,8,1,f64", "Native m0=1 n0=1 k0=1", "no f64");
  refuses(kPhone, square, image + "n0=4 h0=1", "no images");
  refuses(kPhone, square, "LocalTiled m0=4 n0=4 k0=8 splits=1 wg_m=4 wg_n=4", "no strategy named");
  refuses(kPhone, square, "Native m0=4 n0=4 k0=4 wg_m=8 wg_n=8", "work-group is larger");
  refuses(kPhone, "4096,4096,4096,1,f32", "SplitK m0=4 n0=4 k0=4 splits=8", "workspace");
  refuses(kDesktop, square, image + "n0=2 h0=1", "an image needs");
  refuses(kDesktop, square, image + "n0=4 h0=64", "past the device's");
  refuses(kDesktop, square, "Native m0=16 n0=64 k0=4", "too large");
  refuses(kDesktop, square, "LocalTiled m0=4 n0=4 k0=32 splits=1 wg_m=32 wg_n=32", "local memory");
  refuses(kDesktop, square, "SplitK m0=4 n0=4 k0=4 splits=1", "splits or wg_k above 1");
  refuses(kDesktop, square, "SplitK m0=4 n0=4 k0=4 splits=2 wg_k=2 wg_batch=2", "may not both");
  refuses(kDesktop, square, "SplitK m0=8 n0=8 k0=4 splits=1 wg_k=64 wg_n=4", "local memory");
  refuses(kDesktop, square, "Native m0=0 n0=4 k0=4", "m0 is 0");
  refuses(kDesktop, square, "Native m0=4 n0=4", "needs the parameter k0");
  refuses(kDesktop, square, "Native m0=4 n0=4 k0=4 kc=256", "no parameter kc");
  refuses(kCpu, "8,512,512,1,f32,packed", "ReshapedOnlyRHS m0=4 n0=24 k0=4", "must divide");
  refuses(kCpu, "3000000000,1,1,1,f32", "Native m0=4 n0=1 k0=1", "are limited to");
}

TEST(Planning, OffsetsWidenBeforeTheyOverflow) {
  const auto options = [](const char* problem) {
    return recipe(kDesktop, parse_problem(problem).value(), parse_config("Native m0=4 n0=4 k0=4").value())
        ->launches[0]
        .options;
  };
  EXPECT_TRUE(absl::StrContains(options("4096,4096,4096,1,f32"), "INDEX=int"));
  EXPECT_TRUE(absl::StrContains(options("50000,4,50000,1,i8"), "INDEX=long"));
}

}  // namespace
}  // namespace gd::opencl
