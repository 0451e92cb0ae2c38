// Whole programs under the drop-in, and `gemmdb run`.
#include <csignal>

#include "gemmdispatch/gemmdispatch.hpp"
#include "gmock/gmock.h"
#include "tools/run_command.h"

namespace gd {
namespace {

namespace fs = std::filesystem;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

const fs::path kPrograms = fs::read_symlink("/proc/self/exe").parent_path();
const std::string kExample = kPrograms / "example_blas";

int count(const std::string& text, const std::string& part) {
  int found = 0;
  for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; ++at) ++found;
  return found;
}

class BlasThreads : public CommandTest {
 protected:
  void SetUp() override {
    if (*gemmdispatch::Context().threads() < 2) GTEST_SKIP() << "needs two cores";
    environment_ = {{"GEMMDISPATCH_THREADS", "2"},
                    {"OMP_NUM_THREADS", "2"},
                    {"OPENBLAS_NUM_THREADS", ""},
                    {"MKL_NUM_THREADS", ""}};
  }
};

TEST_F(BlasThreads, LoadingStartsNone) { EXPECT_THAT(run("blas_caller", {}).out, StartsWith("1 threads")); }

TEST_F(BlasThreads, EachVariableLimitsThem) {
  for (const char* program : {"blas_caller", "blas_openmp_caller"}) {
    EXPECT_THAT(run(program, {"once"}).out, StartsWith("2 threads")) << program;
    for (auto& [variable, value] : environment_) {
      const std::string before = std::exchange(value, "1");
      EXPECT_THAT(run(program, {"once"}).out, StartsWith("1 threads")) << program << " " << variable;
      value = before;
    }
  }
}

TEST_F(BlasThreads, ABlasVariableOverridesOpenMps) {
  environment_["OMP_NUM_THREADS"] = "1,4";
  EXPECT_THAT(run("blas_caller", {"once"}).out, StartsWith("1 threads"));
  environment_["OPENBLAS_NUM_THREADS"] = "2";
  EXPECT_THAT(run("blas_caller", {"once"}).out, StartsWith("2 threads"));
}

TEST_F(BlasThreads, AnOpenMpProgramLendsItsOwn) {
  EXPECT_EQ(run("blas_openmp_caller", {"once"}).out, "2 threads, 0 of them ours\n");
}

TEST_F(BlasThreads, ACallInAParallelRegionIsSerial) {
  environment_["OMP_MAX_ACTIVE_LEVELS"] = "4";
  environment_["OMP_DISPLAY_AFFINITY"] = "true";  // a line for each thread of each team
  environment_["OMP_AFFINITY_FORMAT"] = "level %L";
  const CommandResult result = run("blas_openmp_caller", {"region"});
  EXPECT_EQ(result.out, "2 threads, 0 of them ours\n");
  EXPECT_EQ(result.err, "level 1\nlevel 1\n");
}

TEST_F(BlasThreads, CallsFinishAfterAForkAndFromManyThreads) {
  for (const char* program : {"blas_caller", "blas_openmp_caller"}) {
    EXPECT_THAT(gemmdb({"run", "--", kPrograms / program, "fork"}).err,
                StartsWith("gemmdispatch took 2 calls"));
    const CommandResult result = gemmdb({"run", "--", kPrograms / program, "many"});
    EXPECT_EQ(result.exit_code, 0);
    EXPECT_THAT(result.err, StartsWith("gemmdispatch took 32 calls"));
  }
}

using BlasProgram = CommandTest;

TEST_F(BlasProgram, ATunedRowIsFoundAlikeFromEachInterface) {
  environment_ = {{"GEMMDISPATCH_THREADS", "1"}};
  ASSERT_EQ(gemmdb({"tune", "24,40,56,1,f32,NT", "--budget", "0.1s"}).exit_code, 0);
  environment_["GEMMDISPATCH_LOG"] = "1";
  const std::string log = run("blas_caller", {"interfaces"}).err;
  EXPECT_EQ(count(log, "24,40,56,1,f32,NT on"), 5) << log;
  EXPECT_EQ(count(log, "[measured"), 5) << log;
}

TEST_F(BlasProgram, AFaultySettingIsReportedOnceAndTheAnswerIsRight) {
  for (const char* variable : {"GEMMDISPATCH_DB", "GEMMDISPATCH_ISA", "GEMMDISPATCH_THREADS"}) {
    environment_ = {{variable, "nonsense"}};
    const CommandResult result = run("example_blas", {});
    EXPECT_EQ(result.out, "11200\n");
    EXPECT_THAT(result.err, HasSubstr("nonsense"));
    EXPECT_EQ(count(result.err, "\n"), 1) << result.err;
    EXPECT_EQ(gemmdb({"run", "--", kExample}).exit_code, 1) << "gemmdb run does not start it";
  }
}

TEST_F(BlasProgram, WithoutAnXerblaABadArgumentPrintsOneLine) {
  const CommandResult result = run("blas_caller", {"invalid"});
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_EQ(result.err, "gemmdispatch: argument 5 of SGEMM is invalid\n");
}

using RunCommand = CommandTest;

TEST_F(RunCommand, CountsTheCallsOfEveryChild) {
  const CommandResult result = gemmdb({"run", "--json", "--", "sh", "-c", R"("$0" && "$0")", kExample});
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_EQ(result.out,
            "11200\n11200\n{\"gemm_calls\": 200, \"gemv_calls\": 0, \"calls_left\": 0, \"exit_code\": 0}\n");
  EXPECT_EQ(result.err, "gemmdispatch took 200 calls: 200 GEMM, 0 GEMV\n");
  EXPECT_TRUE(is_empty(folder_));
}

TEST_F(RunCommand, WarnsAtNoneAndPassesArgumentsAsTheyAre) {
  const CommandResult result =
      gemmdb({"run", "--", "printf", "<%s>", "", "[a,b]", "--db", "--", "tune", "-h"});
  EXPECT_EQ(result.out, "<><[a,b]><--db><--><tune><-h>");
  EXPECT_THAT(result.err, StartsWith("warning: gemmdispatch took no BLAS calls"));
}

TEST_F(RunCommand, EndsAsTheProgramDoes) {
  EXPECT_EQ(gemmdb({"run", "--", "sh", "-c", "exit 7"}).exit_code, 7);
  // A signal to gemmdb goes on to the program.
  const CommandResult killed =
      gemmdb({"run", "--", "sh", "-c", R"("$0"; kill $PPID; exec sleep 60)", kExample});
  EXPECT_EQ(killed.exit_code, 128 + SIGTERM);
  EXPECT_THAT(killed.err, HasSubstr("took 100 calls"));
}

TEST_F(RunCommand, NamesWhatIsWrong) {
  EXPECT_EQ(gemmdb({"run"}).exit_code, 2);
  EXPECT_THAT(gemmdb({"run", "true"}).err, HasSubstr("after --"));
  EXPECT_THAT(gemmdb({"run", "--", "./absent"}).err, HasSubstr("cannot run ./absent: No such file"));
  write("notes.txt", "mine\n");
  EXPECT_THAT(gemmdb({"run", "--record", "notes.txt", "--", kExample}).err,
              HasSubstr("other than a recording"));
  EXPECT_EQ(read("notes.txt"), "mine\n");
  const std::string recording = "problem,calls,time_ms\n\"8,8,8,1,f32\",1,0.001\n";
  write("shapes.csv", recording);
  for (const char* typo : {"./absent", "absent"}) {
    EXPECT_THAT(gemmdb({"run", "--record", "shapes.csv", "--", typo}).err, HasSubstr("cannot run"));
    EXPECT_EQ(read("shapes.csv"), recording);
  }
}

TEST_F(RunCommand, RecordsAWorkloadWhoseTuningTheNextRunUses) {
  environment_ = {{"GEMMDISPATCH_THREADS", "1"}};
  for (int i = 0; i < 2; ++i)
    gemmdb({"run", "--record", "shapes.csv", "--", "sh", "-c", R"(cd / && "$0" && "$0")", kExample});
  EXPECT_THAT(read("shapes.csv"),
              ContainsRegex("^problem,calls,time_ms\n\"24,40,56,1,f64,beta\",200,[0-9.]+\n$"));
  ASSERT_EQ(gemmdb({"tune", "shapes.csv", "--budget", "0.1s", "--db", "own.db"}).exit_code, 0);
  environment_["GEMMDISPATCH_LOG"] = "1";
  EXPECT_THAT(gemmdb({"run", "--db", "own.db", "--", "env", "-C", "/", kExample}).err,
              HasSubstr("[measured"));
}

TEST_F(RunCommand, KeepsTheUsersOwnPreloads) {
  EXPECT_THAT(run("/usr/bin/env",
                  {"LD_PRELOAD=libm.so.6", kPrograms / "gemmdb", "run", "--", "printenv", "LD_PRELOAD"})
                  .out,
              EndsWith("/libgemmdispatch_blas.so:libm.so.6\n"));
}

}  // namespace
}  // namespace gd
