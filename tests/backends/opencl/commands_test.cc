// The tools on an OpenCL device, through the real binaries.
#include "backends/opencl/driver/platform.h"
#include "store/database.h"
#include "tools/gemmdb_test.h"

namespace gd {
namespace {

namespace fs = std::filesystem;

constexpr char kProblem[] = "100,100,30,1,f32";

class OpenClCommandTest : public GemmdbTest {
 protected:
  void SetUp() override {
    const auto devices = opencl::list_devices();
    if (!devices.ok()) GTEST_SKIP() << devices.status().message();
    device_ = opencl::describe(devices->front());
    environment_["GEMMDISPATCH_CACHE"] = path("cache");
    environment_["LD_PRELOAD"] = GD_FAULTY_DRIVER;
  }

  // One run of ARM's tuner, with a config of our choice.
  void write_result(const std::string& shape, const std::string& config) const {
    write("results/" + shape + ".gemmtuner_benchmark",
          R"({"Version":"arm_compute_version=v20.11","CL_DEVICE_VERSION":"OpenCL 2.0 Mali","Iterations":"2",)"
          R"("CommandLine":"./benchmark_cl_gemm_native --example_args=)" +
              shape + "," + config +
              R"(,--type=F32 ","tests":{"Examples/benchmark_cl_gemm_native":{"errors":[],"measurements":)"
              R"({"OpenCLTimer/gemm_mm_native GWS[8,32,1] #0":{"raw":[0.01],"unit":"ms"}}}}})");
  }

  nlohmann::json answer() const { return json({"query", kProblem, "--device", "opencl"})[0]; }

  // It checks the answer of a call through the public interface.
  CommandResult call(const std::string& problem) const {
    return run("gemmbench",
               {problem, "--device", "opencl", "--db", "gemm.db", "--peer", "none", "--seconds", "0.01"});
  }

  Device device_;
};

TEST_F(OpenClCommandTest, AnImportedWinnerRunsAsItIsOnlyIfTrusted) {
  write_result("100,100,30,1", "1,2,2");
  json({"import", "results"});
  EXPECT_EQ(answer()["source"], "default") << "it was imported for another device";

  json({"import", "results", "--device", "opencl", "--trust"});
  EXPECT_EQ(answer()["source"], "imported");
  const CommandResult trusted = call(kProblem);
  EXPECT_EQ(trusted.exit_code, 0) << trusted.err;
  EXPECT_TRUE(contains(trusted.out, "Native k0=2 m0=1 n0=2\n"));

  const nlohmann::json contest = json({"import", "results", "--device", "opencl"})["contests"][0];
  EXPECT_GT(contest["imported_ms"], 0);
  EXPECT_GT(contest["default_ms"], 0);
  EXPECT_EQ(answer()["source"], "measured");
  EXPECT_EQ(answer()["config"], contest["kept"]["config"]);
  EXPECT_LE(answer()["time_ms"], contest["default_ms"]);
  EXPECT_EQ(contest["already_timed"], false);

  const auto stored_runs = [this] {
    return Database::open(path("gemm.db"), Database::Access::kRead)->devices()->back().measurements;
  };
  const int64_t runs = stored_runs();
  nlohmann::json recalled = contest;
  recalled["already_timed"] = true;
  EXPECT_EQ(json({"import", "results", "--device", "opencl"})["contests"][0], recalled);
  EXPECT_EQ(stored_runs(), runs);

  const CommandResult tuned = gemmdb({"tune", kProblem, "--device", "opencl", "--budget", "2s", "--verbose"});
  EXPECT_TRUE(contains(tuned.err, "us  Native k0=2 m0=1 n0=2\n")) << "the search starts from it";
}

TEST_F(OpenClCommandTest, RowsImportedElsewhereUnderItsNameRun) {
  write_result("100,100,30,1", "4,4,4");
  environment_["OCL_ICD_VENDORS"] = path("results");  // a machine with no OpenCL
  json({"import", "results", "--device", device_.name});
  environment_.erase("OCL_ICD_VENDORS");
  EXPECT_EQ(answer()["source"], "imported");
  EXPECT_EQ(answer()["config"]["m0"], 4);
}

TEST_F(OpenClCommandTest, AnImportOutlivesAWinnerThatCrashes) {
  write_result("100,100,30,1", "7,2,2");
  write_result("90,100,30,1", "1,2,2");
  environment_["FAULT_CRASH"] = "-DM0=7 ";
  const nlohmann::json report = json({"import", "results", "--device", "opencl"});
  EXPECT_EQ(report["imported"], 2);
  EXPECT_TRUE(report["contests"][0]["imported_ms"].is_null());
  EXPECT_GT(report["contests"][1]["imported_ms"], 0);
  EXPECT_EQ(answer()["source"], "measured");
  EXPECT_NE(answer()["config"]["m0"], 7);

  write_result("90,100,30,1", "4,4,4");
  const nlohmann::json again = json({"import", "results", "--device", "opencl"})["contests"];
  EXPECT_EQ(again[0]["already_timed"], true);
  EXPECT_EQ(again[1]["already_timed"], false) << "it has a new winner";
}

TEST_F(OpenClCommandTest, ACampaignRecordsFailuresAndGoesOn) {
  const std::pair<const char*, const char*> faults[] = {{"FAULT_REFUSE", "compiling a kernel"},
                                                        {"FAULT_CRASH", "crashed: Aborted"},
                                                        {"FAULT_HANG", "hung: no answer in 4 s"}};
  for (int i = 0; i < 3; ++i) {
    write_result(std::to_string(91 + i) + ",100,30,1", "7," + std::to_string(2 + i) + ",2");
    environment_[faults[i].first] = "-DM0=7 -DN0=" + std::to_string(2 + i) + " -DK0=2";
  }
  json({"import", "results", "--device", "opencl", "--trust"});
  const nlohmann::json tuned = json({"tune", "91,100,30,1,f32", "92,100,30,1,f32", "93,100,30,1,f32",
                                     "--device", "opencl", "--budget", "6s", "--timeout", "4s"});
  ASSERT_EQ(tuned.size(), 3);
  const Database database = Database::open(path("gemm.db"), Database::Access::kRead).value();
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(contains(tuned[i]["failures"].dump(), faults[i].second));
    const std::vector<Failure> stored =
        database.failures(device_, make_problem(91 + i, 100, 30, 1, DType::kF32)).value();
    ASSERT_FALSE(stored.empty());
    EXPECT_TRUE(std::ranges::any_of(
        stored, [&](const Failure& f) { return absl::StrContains(f.reason, faults[i].second); }));
  }

  const std::vector<std::string> again = {"import", "results/92,100,30,1.gemmtuner_benchmark", "--device",
                                          "opencl"};
  EXPECT_FALSE(contains(gemmdb(again).err, "going on without it")) << "a deadly config is not run twice";

  environment_.erase("FAULT_CRASH");
  json({"tune", "92,100,30,1,f32", "--device", "opencl", "--budget", "2s", "--retry"});
  EXPECT_TRUE(database.failures(device_, make_problem(92, 100, 30, 1, DType::kF32))->empty());
}

TEST_F(OpenClCommandTest, NoOtherMOrProcessCompilesUnlessTheCacheIsDamaged) {
  write_result("90,100,30,1", "1,2,2");
  json({"import", "results", "--device", "opencl", "--trust"});
  ASSERT_EQ(call(kProblem).exit_code, 0);
  environment_["FAULT_REFUSE"] = "-DSUM";
  EXPECT_EQ(call(kProblem).exit_code, 0);
  for (const char* m : {"1", "3", "3000"})
    EXPECT_EQ(call(std::string(m) + ",100,30,1,f32").exit_code, 0) << m;
  EXPECT_TRUE(contains(call("90,100,30,1,f32").out, "Native k0=2 m0=1 n0=2\n"));

  for (const auto& entry : fs::directory_iterator(path("cache/opencl"))) {
    std::string bytes = read(entry.path());
    bytes[bytes.size() / 2] ^= 1;
    write(entry.path(), bytes);
  }
  EXPECT_TRUE(contains(call(kProblem).err, "compiling a kernel"));
  environment_.erase("FAULT_REFUSE");
  EXPECT_EQ(call(kProblem).exit_code, 0);
  environment_["FAULT_REFUSE"] = "-DSUM";
  EXPECT_EQ(call(kProblem).exit_code, 0) << "the entry was rebuilt";
}

TEST_F(OpenClCommandTest, ADefaultThatTheDriverRefusesGivesWayToAnother) {
  write("gemm.db", "");
  const nlohmann::json config = answer()["config"];
  environment_["FAULT_REFUSE"] = "-DM0=" + config["m0"].dump() + " -DN0=" + config["n0"].dump() + " ";
  environment_["GEMMDISPATCH_LOG"] = "1";
  const CommandResult result = call(kProblem);
  EXPECT_EQ(result.exit_code, 0) << result.err;
  EXPECT_TRUE(contains(result.err, "the default config failed: OpenCL failed while compiling"));
}

TEST_F(OpenClCommandTest, TheExampleRunsEvenIfTheCacheCannotBeWritten) {
  write("gemm.db", "");
  write("cache", "a file in the folder's place");
  const CommandResult result = run("example_opencl_gemm", {});
  EXPECT_EQ(result.exit_code, 0) << result.err;
  EXPECT_TRUE(contains(result.out, "C[0,0] = 1024,"));
}

TEST_F(OpenClCommandTest, WithoutAPlatformOrALoaderTheCpuStillWorks) {
  const auto expect_only_cpu = [this](const char* cause) {
    EXPECT_TRUE(fails({"tune", kProblem, "--device", "opencl"}, 1, cause));
    EXPECT_EQ(json({"query", kProblem})[0]["backend"], "cpu");
  };
  write("gemm.db", "");
  EXPECT_TRUE(fails({"tune", kProblem, "--device", "opencl:99"}, 1, "there is no opencl:99"));
  environment_["OCL_ICD_VENDORS"] = folder_;
  expect_only_cpu("no OpenCL platform");
  write("libOpenCL.so.1", "");
  environment_["LD_LIBRARY_PATH"] = folder_;
  expect_only_cpu("libOpenCL.so.1");
}

}  // namespace
}  // namespace gd
