#include <sys/stat.h>

#include "absl/strings/str_format.h"
#include "tools/gemmdb_test.h"

namespace gd {
namespace {

using Json = nlohmann::json;

// One of ARM's result files.
struct ArmFile {
  std::string arguments = "64,64,64,1,4,4,4,--type=F32";
  std::string binary = "gemm_native";
  std::string timers = R"("OpenCLTimer/gemm_mm_native GWS[16,16,1] #0" : {"raw" : [1.0,3.0], "unit" : "ms"})";
  std::string version = "v20.11";

  std::string text() const {
    return absl::StrFormat(
        R"({"Version" : "arm_compute_version=%s Build options: {}", "CL_DEVICE_VERSION" : "Mali",)"
        R"("CommandLine" : "./gemm_tuner/benchmark_cl_%s --example_args=%s --iterations=3 ",)"
        R"("tests" : {"Examples/benchmark_cl_%s" : {"errors" : [], "measurements" : {%s}}}})",
        version, binary, arguments, binary, timers);
  }
};

std::string timer(const std::string& kernel, const std::string& samples, const std::string& unit = "ms") {
  return absl::StrFormat(R"("OpenCLTimer/%s GWS[1,1,1] #0" : {"raw" : [%s], "unit" : "%s"})", kernel, samples,
                         unit);
}

class ImportTest : public GemmdbTest {
 protected:
  // The summary of a new database that holds this file alone.
  Json import_alone(const ArmFile& file, const std::string& name = "1.gemmtuner_benchmark") {
    std::filesystem::remove_all(path("run"));
    write("run/" + name, file.text());
    EXPECT_EQ(json({"import", "run", "--db", "run/db"})["imported"], 1);
    return json({"summary", "--db", "run/db"})[0]["problems"][0];
  }

  Json winner(const std::string& problem, const std::string& device = kArmDevice) const {
    return json({"query", problem, "--device", device})[0];
  }
};

TEST_F(ImportTest, ImportingTwiceChangesNothing) {
  const Json first = json({"import", results_});
  EXPECT_EQ(first["imported"], 180);
  EXPECT_EQ(first["devices"], Json::array({kArmDevice}));
  EXPECT_EQ(first["skipped"], Json::array());
  EXPECT_EQ(first["other_files"], 6);

  const std::string before = read("gemm.db");
  std::filesystem::copy(results_, path("moved"), std::filesystem::copy_options::recursive);
  // As Windows saves it.
  const std::string name = "moved/native/1.gemmtuner_benchmark";
  write(name, "\xEF\xBB\xBF" + read(name) + "\r\n");
  EXPECT_TRUE(contains(gemmdb({"import", "moved"}).out, "180 already known"));
  EXPECT_TRUE(read("gemm.db") == before);
}

TEST_F(ImportTest, FailedRunsAreNamedAndNeverWin) {
  const CommandResult result =
      gemmdb({"import", source_path("tests/data/arm/failed"), source_path("tests/data/arm/odd"), results_});
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_TRUE(contains(result.out, "Imported 180 runs"));
  EXPECT_TRUE(contains(result.out, "skipped 6 files"));
  for (const char* line : {"export_to_cl_image.gemmtuner_benchmark: no multiply kernel was timed",
                           "f16_unsupported.gemmtuner_benchmark: no multiply kernel was timed",
                           "invalid_config.gemmtuner_benchmark: no multiply kernel was timed",
                           "kernel_build_error.gemmtuner_benchmark: the run failed: ERROR: clCreateKernel",
                           "segfault_h0_zero.gemmtuner_benchmark: the file is empty",
                           "h0_zero_looks_ok.gemmtuner_benchmark: invalid config: h0 is 0"}) {
    EXPECT_TRUE(contains(result.err, line));
  }
  EXPECT_EQ(winner("1024,1024,1024,1,f32")["strategy"], "ReshapedOnlyRHS");
}

TEST_F(ImportTest, EachKindOfBadFileHasItsReason) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {ArmFile{}.text().substr(0, 200), "not valid JSON"},
      {std::string(100000, '['), "not valid JSON"},
      {std::string(17 << 20, ' '), "larger than the limit"},
      {"[1]", "exactly one test"},
      {ArmFile{.binary = "convolution"}.text(), "not one of ARM's GEMM benchmarks"},
      {ArmFile{"64,64"}.text(), "no --example_args"},
      {ArmFile{"64,x,64,1,4,4,4"}.text(), "'x' in --example_args"},
      {ArmFile{"-64,64,64,1,4,4,4"}.text(), "M"},
      {ArmFile{"64,64,64,1,4,4,4,--type=F24"}.text(), "unknown type"},
      {ArmFile{"64,64,64,1,9,4,4"}.text(), "m0 is 9"},
      {ArmFile{"64,64,64,1,4,32,4"}.text(), "n0 is 32"},
      {ArmFile{"64,64,64,1,4,4,1"}.text(), "k0 is 1"},
      {ArmFile{"64,64,64,1,5,4,4,1,1,0,0,0,0", "gemm_reshaped"}.text(), "when the LHS is transposed"},
      {ArmFile{"64,64,64,1,4,4,4,0,1,0,0,1,0", "gemm_reshaped"}.text(), "v0 is 0"},
      {ArmFile{"64,64,64,1,4,2,4,1,0,0,1", "gemm_reshaped_rhs_only"}.text(), "for an image"},
      {ArmFile{.timers = timer("gemm_mm_native", "")}.text(), "no samples"},
      {ArmFile{.timers = timer("gemm_mm_native", "1,0")}.text(), "not a positive number"},
      {ArmFile{.timers = timer("gemm_mm_native", "5,-1")}.text(), "not a positive number"},
      {ArmFile{.timers = timer("gemm_mm_native", "1e-15")}.text(), "impossible"},
      {ArmFile{.timers = timer("gemm_mm_native", "1", "cycles")}.text(), "unknown unit"},
      {ArmFile{.timers = timer("gemm_reshape_lhs_matrix_nt", "1")}.text(), "no multiply kernel"},
  };
  for (size_t i = 0; i < cases.size(); ++i)
    write(absl::StrFormat("in/%02d.gemmtuner_benchmark", i), cases[i].first);
  write("in/good.gemmtuner_benchmark", ArmFile{}.text());
  ASSERT_EQ(mkfifo(path("in/pipe.gemmtuner_benchmark").c_str(), 0600), 0);
  std::filesystem::create_directory_symlink(".", path("in/round"));

  const Json report = json({"import", "in"});
  EXPECT_EQ(report["imported"], 1);
  ASSERT_EQ(report["skipped"].size(), cases.size() + 2);
  for (size_t i = 0; i < cases.size(); ++i)
    EXPECT_TRUE(contains(report["skipped"][i]["reason"], cases[i].second));
}

TEST_F(ImportTest, NothingUsableOrAMissingPathStoresNothing) {
  EXPECT_TRUE(fails({"import", source_path("tests/data/arm/failed")}, 1, "nothing to import"));
  EXPECT_TRUE(fails({"import", results_, "absent"}, 1, "absent: No such file"));
  EXPECT_TRUE(fails({"import", source_path("LICENSE")}, 1, "not a result file of a known tuner"));
  EXPECT_FALSE(exists("gemm.db"));
}

TEST_F(ImportTest, ReadsLaterAndEarlierReleases) {
  for (const char* name : {"a.gemm_benchmark", "a.mlgo_benchmark", "a.extension_of_my_own"}) {
    const Json problem = import_alone(
        {.arguments = "64,32,16,2,4,8,2,--type=f16,--tuner-mode=rapid", .version = "v22.02"}, name);
    EXPECT_EQ(problem["problem"], "64,32,16,2,f16");
    EXPECT_EQ(problem["best"]["config"], Json({{"m0", 4}, {"n0", 8}, {"k0", 2}}));
  }

  const Json old =
      import_alone({.arguments = "8,8,8,1,4,4,4,2,2,7,0,1", .binary = "gemm_reshaped", .version = "v20.02"});
  EXPECT_EQ(old["problem"], "8,8,8,1,f32");
  EXPECT_EQ(old["best"]["config"]["interleave_lhs"], 1);
  EXPECT_EQ(old["best"]["config"]["export_to_cl_image_rhs"], 0);

  const Json h0_zero = import_alone(
      {.arguments = "8,8,8,1,4,4,4,0,1,1,0", .binary = "gemm_reshaped_rhs_only", .version = "v23.11"});
  EXPECT_EQ(h0_zero["best"]["config"]["h0"], 0);
}

TEST_F(ImportTest, AddsUpEveryKernelOfAnInt8RunInAnyUnit) {
  const Json problem = import_alone(
      {"8,8,8,1,4,4,16,2,1,1,--type=qasymm8", "gemmlowp_reshaped_rhs_only_fused_output_stage_fixedpoint",
       timer("gemmlowp_matrix_a_reduction", "250,750", "us") + "," +
           timer("gemmlowp_mm_reshaped_only_rhs_t_fused_output_stage_fixedpoint", "2000000", "ns") +
           R"(,"Wall clock/Wall clock time" : {"raw" : [99], "unit" : "s"})"});
  EXPECT_EQ(problem["problem"], "8,8,8,1,u8");
  EXPECT_EQ(problem["best"]["strategy"], "ReshapedOnlyRHS");
  EXPECT_EQ(problem["best"]["time_ms"], 2.5);

  json({"export", "--format", "arm", "out", "--db", "run/db"});
  EXPECT_EQ(Json::parse(read("out/gemm_config_reshapedonlyrhs.json"))["8,8,8,1,QASYMM8"][0]["GEMMConfig"],
            "4,4,16,2,True,True");
}

TEST_F(ImportTest, AnotherStatisticRanksTheSameRunsAgain) {
  write("in/noisy.gemmtuner_benchmark", ArmFile{}.text());
  write("in/steady.gemmtuner_benchmark",
        ArmFile{.arguments = "64,64,64,1,2,2,2", .timers = timer("gemm_mm_native", "1.5,1.5")}.text());
  json({"import", "in"});
  EXPECT_EQ(winner("64,64,64,1,f32", "Mali")["time_ms"], 1.5);

  EXPECT_EQ(json({"import", "in", "--stat", "MIN"})["reranked"], 2);
  EXPECT_EQ(winner("64,64,64,1,f32", "Mali")["time_ms"], 1);
  EXPECT_EQ(json({"summary"})[0]["runs"], 2);
  EXPECT_TRUE(
      contains(gemmdb({"import", "in/steady.gemmtuner_benchmark"}).err, "1 earlier run ranked by another"));
  EXPECT_TRUE(fails({"import", "in", "--stat", "max"}, 2, "--stat"));
}

TEST_F(ImportTest, TheDeviceIsTheUsersToName) {
  const std::string name = "Mali'); DROP TABLE devices; --";
  json({"import", results_ + "/native", "--device", name});
  EXPECT_EQ(json({"import", results_, "--device", "MALI'); drop table devices; --"})["already_known"], 60);
  EXPECT_EQ(winner("100,100,30,1,f32", name)["backend"], "opencl");
}

}  // namespace
}  // namespace gd
