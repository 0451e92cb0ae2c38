// gemmdb query and devices, and what all the subcommands share.

#include "dispatch/backends.h"
#include "store/database.h"
#include "tools/gemmdb_test.h"

namespace gd {
namespace {

using Json = nlohmann::json;
using QueryTest = GemmdbTest;

TEST_F(QueryTest, GivesARowForEachDeviceThatHasAnAnswer) {
  json({"import", results_});
  const Json rows = json({"query", "1024,1024,1024,1,FP32"});
  EXPECT_EQ(rows.front()["backend"], "cpu");
  EXPECT_TRUE(rows.front()["time_ms"].is_null() && rows.front()["gflops"].is_null());

  Json arm = rows.back();
  EXPECT_NEAR(arm["time_ms"], 23.6014, 1e-4);
  EXPECT_NEAR(arm["gflops"], 91.0, 0.05);
  arm.erase("time_ms");
  arm.erase("gflops");
  EXPECT_EQ(arm, Json::parse(R"({"device": "OpenCL 3.0 PoCL HSTR: pthread-x86_64-pc-linux-gnu-haswell",
      "backend": "opencl", "problem": "1024,1024,1024,1,f32", "source": "imported", "strategy": "ReshapedOnlyRHS",
      "config": {"m0": 4, "n0": 16, "k0": 4, "h0": 1, "interleave_rhs": 0, "transpose_rhs": 0,
                 "export_to_cl_image_rhs": 0}})"));

  EXPECT_EQ(json({"query", "1024,1024,1024,1,f16"}).size(), rows.size() - 1);
  EXPECT_TRUE(
      fails({"query", "1024,1024,1024,1,f16", "--device", kArmDevice}, 1, "no usable result is stored"));
}

TEST_F(QueryTest, AWrongSettingDoesNotSilentlyHideTheCpu) {
  json({"import", results_});
  for (const char* variable : {"GEMMDISPATCH_ISA", "GEMMDISPATCH_THREADS"}) {
    environment_[variable] = "most";
    EXPECT_TRUE(fails({"query", "1024,1024,1024,1,f32"}, 1, variable));
    environment_.erase(variable);
  }
}

TEST_F(QueryTest, ExplainsAWinnerWithItsLaunchesAndRunnersUp) {
  write("gemm.db", read(source_path("tests/data/format-1.db")));
  const Json row = json({"query", "64,64,64,1,f16", "--device", "Test GPU", "--explain"}).at(0);
  EXPECT_EQ(row["source"], "measured");
  EXPECT_EQ(row["default_ms"], 0.75);
  EXPECT_EQ(row["launches"].at(0)["grid"], Json({8, 4, 1}));
  EXPECT_EQ(row["runners_up"],
            Json::parse(R"([{"strategy": "Tile", "config": {"m": 32}, "time_ms": 0.75}])"));

  const std::string text = gemmdb({"query", "64,64,64,1,f16", "--device", "Test GPU", "--explain"}).out;
  EXPECT_TRUE(contains(text, "tile_kernel<half>"));
  EXPECT_TRUE(contains(text, "1.50x  Tile m=32"));
}

TEST_F(QueryTest, SaysWhyAStoredRowWasPassedOver) {
  const std::unique_ptr<Engine> cpu = open_engine("cpu", {.threads = 1}).value();
  const Problem problem = make_problem(100, 100, 30, 1, DType::kF32);
  const Config config = cpu->default_config(problem, dense_strides(problem)).value();
  const auto query_after_storing = [&](const std::string& version) {
    const Measurement run{.device = cpu->device(),
                          .problem = problem,
                          .config = config,
                          .time_ms = 1,
                          .threads = 1,
                          .source = kOwnTuner,
                          .version = version};
    EXPECT_TRUE(
        Database::open(path("gemm.db"), Database::Access::kWrite).value().commit_tuning({run}, 0, 1).ok());
    return json({"query", "100,100,30,1,f32", "--device", "cpu", "--threads", "1", "--explain"}).at(0);
  };
  EXPECT_EQ(query_after_storing(cpu->version(config.strategy))["source"], "measured");

  const Json stale = query_after_storing("older");
  EXPECT_TRUE(stale["time_ms"].is_null());
  EXPECT_EQ(stale["source"], "predicted");
  EXPECT_TRUE(contains(stale["reason"], "stale"));

  // ARM's parameters mean nothing to the CPU's kernels.
  json({"import", results_, "--device", "cpu"});
  const Json imported = json({"query", "1,1000,2048,1,f32", "--device", "cpu", "--explain"}).at(0);
  EXPECT_NE(imported["source"], "imported");
  EXPECT_EQ(imported["passed_over"].at(0)["tuner"], "arm");
}

TEST_F(GemmdbTest, DevicesListsLocalAndStoredOnes) {
  json({"import", results_});
  const Json devices = json({"devices"});
  EXPECT_EQ(devices.front()["id"], "cpu");
  EXPECT_EQ(devices.back()["device"], kArmDevice);
  EXPECT_EQ(devices.back()["local"], false);
  EXPECT_EQ(devices.back()["problems"], 5);
  EXPECT_EQ(devices.back()["measurements"], 180);
}

TEST_F(GemmdbTest, ReadingCreatesNoFileAndOnlyANamedDatabaseMustExist) {
  EXPECT_TRUE(fails({"query", "8,8,8,1,f32"}, 1, "gemm.db: No such file"));
  environment_.clear();
  EXPECT_FALSE(json({"query", "8,8,8,1,f32"}).empty());
  EXPECT_FALSE(json({"devices"}).empty());
  EXPECT_EQ(json({"summary"}), Json::array());
  EXPECT_TRUE(fails({"export", "--format", "arm", "out"}, 1, "no results"));
  EXPECT_TRUE(std::filesystem::is_empty(folder_));
}

TEST_F(GemmdbTest, FindsTheDatabaseByOptionThenVariableThenDataFolder) {
  const std::string file = results_ + "/native/1.gemmtuner_benchmark";
  // To SQLite these names would mean no file, or another.
  for (const char* name : {":memory:", "file:x?mode=memory"}) {
    json({"import", file, "--db", name});
    EXPECT_TRUE(exists(name));
  }
  EXPECT_FALSE(exists("gemm.db"));
  environment_ = {{"XDG_DATA_HOME", path("data")}};
  json({"import", file});
  EXPECT_TRUE(exists("data/gemmdispatch/gemm.db"));
  environment_.clear();
  json({"import", file});
  EXPECT_TRUE(exists(".local/share/gemmdispatch/gemm.db"));
  environment_ = {{"HOME", ""}};
  EXPECT_TRUE(fails({"import", file}, 1, "HOME is not set"));
}

TEST_F(GemmdbTest, RefusesAnotherProgramsFileUntouched) {
  write("gemm.db", "my notes");
  EXPECT_TRUE(fails({"import", results_}, 1, "gemm.db: not a gemmdispatch database"));
  EXPECT_EQ(read("gemm.db"), "my notes");
}

TEST_F(GemmdbTest, WrongUsageExitsWithTwo) {
  EXPECT_TRUE(fails({}, 2, "Usage"));
  EXPECT_TRUE(fails({"qeury"}, 2, "qeury"));
  EXPECT_TRUE(fails({"query"}, 2, "PROBLEM"));
  EXPECT_TRUE(fails({"query", "8,8,8,1,f24"}, 2, "f24"));
  EXPECT_TRUE(fails({"export", "--format", "xml"}, 2, "xml"));
  EXPECT_TRUE(fails({"summary", "--db", ""}, 2, "--db"));
  EXPECT_EQ(gemmdb({"import", "--help"}).exit_code, 0);
}

}  // namespace
}  // namespace gd
