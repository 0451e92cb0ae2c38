// Chosen configs on a real driver. The conformance suite draws the rest at random.
#include <gtest/gtest.h>

#include <fstream>

#include "absl/strings/str_split.h"
#include "backends/opencl/engine.h"
#include "formats/arm_config.h"
#include "support/rig.h"

namespace gd::opencl {
namespace {

using testing::Placement;

class KernelTest : public ::testing::Test {
 protected:
  void SetUp() override {
    absl::StatusOr<Session> session = shared_session(0);
    if (!session.ok()) GTEST_SKIP() << session.status().message();
    session_ = *std::move(session);
    hardware_ = read_hardware(session_);
  }

  // Plans as for a GPU or a CPU, whatever the device is.
  void open_as(bool cpu) {
    hardware_.cpu = cpu;
    hardware_.real_local = !cpu;
    engine_ = make_engine(session_, hardware_, /*save_programs=*/false);
  }

  // Each input ends with its buffer, so that Oclgrind sees any read past it.
  void expect_right(const std::string& problem_text, const Config& config) const {
    testing::Case call{.problem = parse_problem(problem_text).value(), .alpha = -2, .seed = 1};
    call.strides = dense_strides(call.problem);
    call.beta = call.problem.reads_c ? 3 : 0;
    const auto plan = engine_->plan(call.problem, call.strides, config);
    for (const Placement placement : {Placement::kOffset, Placement::kAligned}) {
      call.a = call.b = call.c = call.vectors = placement;
      const absl::StatusOr<testing::Rig> rig = testing::Rig::create(*engine_, /*host_memory=*/false, call);
      ASSERT_TRUE(rig.ok()) << rig.status();
      const absl::Status status = plan.ok() ? rig->check(**plan) : plan.status();
      EXPECT_TRUE(status.ok()) << to_string(call) << " " << to_string(config) << ": " << status.message();
    }
  }

  void expect_right(std::initializer_list<std::pair<const char*, const char*>> cases) const {
    for (const auto& [problem, config] : cases) expect_right(problem, parse_config(config).value());
  }

  Session session_;
  Hardware hardware_;
  std::unique_ptr<Engine> engine_;
};

TEST_F(KernelTest, RunsEveryConfigOfArmsCampaign) {
  open_as(hardware_.cpu);
  int count = 0;
  for (const auto& [strategy, file] :
       {std::pair{"Native", "native"}, {"ReshapedOnlyRHS", "reshaped_only_rhs"}, {"Reshaped", "reshaped"}}) {
    std::ifstream lines(std::string(GD_TEST_DATA "/arm/inputs/gemm_configs_") + file + ".csv");
    for (std::string line; std::getline(lines, line); ++count) {
      Config config{strategy};
      const ArmField* field = arm_fields(strategy).data();
      for (const auto value : absl::StrSplit(line, ',')) {
        config.params.emplace((field++)->name, std::stoi(std::string(value)));
      }
      // No block or group divides a size.
      expect_right("37,83,43,2,f32", config);
    }
  }
  EXPECT_EQ(count, 36);
}

TEST_F(KernelTest, ReadsBAsAnImage) {
  if (hardware_.image_width == 0) GTEST_SKIP() << "the device has no images";
  open_as(hardware_.cpu);
  expect_right(
      {{"9,37,19,2,f32",
        "ReshapedOnlyRHS m0=3 n0=4 k0=8 h0=3 interleave_rhs=1 transpose_rhs=1 export_to_cl_image_rhs=1"},
       {hardware_.half_images ? "9,37,19,2,f16,NT" : "9,37,19,2,f32,NT",
        "ReshapedOnlyRHS m0=2 n0=16 k0=4 h0=0 interleave_rhs=0 transpose_rhs=0 export_to_cl_image_rhs=1"}});
}

TEST_F(KernelTest, EveryKernelOfAGpu) {
  open_as(/*cpu=*/false);
  expect_right({
      {"9,19,11,3,f32,beta,bias", "Native m0=4 n0=4 k0=4 wg_m=2 wg_n=4 wg_batch=2"},
      {"5,3,9,1,f16,TT,bias=row,relu", "Native m0=2 n0=8 k0=3"},
      {"9,19,11,2,bf16,NT", "ReshapedOnlyRHS m0=3 n0=8 k0=2 h0=2 interleave_rhs=1 transpose_rhs=0"},
      {"9,19,11,2,f32,broadcast_b",
       "ReshapedOnlyRHS m0=2 n0=4 k0=4 h0=3 interleave_rhs=0 transpose_rhs=1 export_to_cl_image_rhs=1"},
      {"13,19,11,2,f32",
       "Reshaped m0=4 n0=4 k0=4 v0=3 h0=2 interleave_lhs=1 interleave_rhs=1 transpose_rhs=0"},
      {"13,7,11,1,i8,TN",
       "Reshaped m0=5 n0=3 k0=8 v0=2 h0=2 interleave_lhs=0 interleave_rhs=1 transpose_rhs=1"},
      {"5,6,75,2,f16,beta,silu", "SplitK m0=2 n0=4 k0=4 splits=4"},
      {"3,7,150,2,f32,NT,bias", "FewRows m0=2 n0=2 k0=4 splits=1 wg_k=8 wg_n=2"},
      {"3,7,150,1,u8,NT,out=f32,row_scale,col_scale", "FewRows m0=4 n0=2 k0=8 splits=2 wg_k=4 wg_n=1"},
      {"35,37,21,2,f32,beta,bias", "LocalTiled m0=8 n0=8 k0=8 splits=1 wg_m=4 wg_n=4"},
      {"19,21,45,1,f16,TT", "LocalTiled m0=2 n0=2 k0=4 splits=2 wg_m=4 wg_n=8"},
      {"9,131,21,1,f32,packed", "LocalTiled m0=2 n0=4 k0=8 splits=1 wg_m=4 wg_n=8"},
      {"3,10,75,2,f32,beta,bias", "SplitK m0=2 n0=3 k0=4 splits=1 wg_m=1 wg_n=3 wg_k=4"},
      // Strides that let aligned operands move in whole vectors.
      {"3,24,88,1,f16,packed,beta", "SplitK m0=2 n0=8 k0=4 splits=2 wg_m=2 wg_n=2 wg_k=4"},
      {"5,8,20,2,i8,NT", "Native m0=2 n0=4 k0=4"},
      {"3,5,72,1,bf16,NT", "FewRows m0=2 n0=2 k0=8 splits=1 wg_k=4 wg_n=2"},
      {"19,36,24,1,f16,bias", "LocalTiled m0=4 n0=4 k0=16 splits=1 wg_m=4 wg_n=4"},
      {"5,19,0,2,f32,beta,gelu", "Scale"},
  });
}

TEST_F(KernelTest, EveryKernelOfACpu) {
  open_as(/*cpu=*/true);
  expect_right({
      {"7,37,9,2,f32,TN,beta,bias", "Native m0=3 n0=32 k0=2"},
      {"19,37,35,1,f16,NT",
       "Reshaped m0=6 n0=16 k0=2 v0=1 h0=1 interleave_lhs=0 interleave_rhs=0 transpose_rhs=0"},
      {"5,21,9,1,bf16,packed,beta", "ReshapedOnlyRHS m0=4 n0=16 k0=4"},
      {"3,19,70,1,f64", "SplitK m0=2 n0=16 k0=2 splits=2"},
      {"3,7,37,1,f32,NT", "FewRows m0=2 n0=4 k0=16 splits=1"},
  });
}

}  // namespace
}  // namespace gd::opencl
