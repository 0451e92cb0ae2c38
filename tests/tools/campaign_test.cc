// gemmdb tune as a campaign: grids, shards, stale rows, and going on after a kill.

#include <gmock/gmock.h>

#include <csignal>
#include <set>
#include <thread>

#include "absl/strings/str_split.h"
#include "dispatch/backends.h"
#include "store/database.h"
#include "tools/gemmdb_test.h"

namespace gd {
namespace {

class CampaignCommandTest : public GemmdbTest {
 protected:
  std::vector<std::string> lines(const std::string& name) const {
    return absl::StrSplit(read(name), '\n', absl::SkipEmpty());
  }

  // Interrupts the command as soon as its journal names a finished problem.
  CommandResult interrupt(const std::vector<std::string>& arguments) const {
    std::signal(SIGINT, SIG_DFL);  // a shell has it ignored in its background jobs
    const RunningCommand running = start("gemmdb", arguments);
    std::error_code absent;
    for (int ms = 0; ms < 20000 && (journal().empty() || std::filesystem::is_empty(journal(), absent)); ++ms)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    kill(running.process, SIGINT);
    return finish(running);
  }

  std::string journal() const {
    for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
      if (absl::StrContains(entry.path().native(), ".campaign-")) return entry.path();
    }
    return "";
  }
};

TEST_F(CampaignCommandTest, GoesOnAfterCtrlC) {
  const std::vector<std::string> command = absl::StrSplit(
      "tune 4..128,16,16,1,f32 --threads 1 --strategy Reshaped --param mr=1,2,3,4 --param kc=8,16 --csv "
      "rows.csv --json",
      ' ');
  const CommandResult first = interrupt(command);
  EXPECT_EQ(first.exit_code, 128 + SIGINT);
  EXPECT_TRUE(contains(first.err, "the same command goes on"));

  const CommandResult again = gemmdb(command);
  EXPECT_TRUE(contains(again.err, "Going on with an unfinished campaign"));
  EXPECT_FALSE(contains(again.err, "[1/6]"));
  EXPECT_EQ(nlohmann::json::parse(again.out).size(), 6);
  EXPECT_TRUE(contains(read("rows.csv"), "\"4,16,16,1,f32\",Reshaped")) << "the first run's rows are kept";
  EXPECT_EQ(journal(), "");
}

TEST_F(CampaignCommandTest, AGridDropsWhatCannotRunAndItsTableReplays) {
  const CommandResult result = gemmdb({"tune", "--strategy", "reshaped", "--param", "mr=2,4,999", "--param",
                                       "kc=8,16", "16,16,16,1,f32", "--csv", "rows.csv", "--json"});
  EXPECT_TRUE(contains(result.err, "dropped 2: Reshaped needs mr from 1 to"));
  EXPECT_EQ(nlohmann::json::parse(result.out).at(0)["configs_dropped"], 2);
  EXPECT_TRUE(lines("rows.csv").at(0).starts_with("problem,strategy,edge,fold,kc,"));
  EXPECT_THAT(lines("rows.csv").at(2), ::testing::ContainsRegex("^\"16,16,16,1,f32\",Reshaped,0,[124],16,"));

  const nlohmann::json replayed = json({"replay", "rows.csv", "--evaluations", "100%", "--seeds", "2"}).at(0);
  EXPECT_EQ(replayed["configs"], 4);
  EXPECT_EQ(replayed["share_of_best"], 1);
}

TEST_F(CampaignCommandTest, ReadsConfigsFromAFile) {
  write("named.csv", "\xEF\xBB\xBFMy tiles\r\nMR;kc\r\n\r\n3;13\r\n");
  json({"tune", "16,16,16,1,f32", "--strategy", "Reshaped", "--configs", "named.csv", "--csv", "rows.csv"});
  EXPECT_THAT(read("rows.csv"), ::testing::ContainsRegex("Reshaped,0,[124],13,"));

  const std::string arm = source_path("tests/data/arm/inputs/gemm_configs_reshaped.csv");
  EXPECT_TRUE(fails({"tune", "16,16,16,1,f32", "--configs", arm}, 1, "Reshaped has no parameter"));
  EXPECT_TRUE(
      fails({"tune", "16,16,16,1,f32", "--configs", arm, "--strategy", "native"}, 1, "m0,n0,k0 for Native"));
}

TEST_F(CampaignCommandTest, RefusesWrongOptionsAndLosesNoFile) {
  write("w.csv", "4,4,4,1,f32\n");
  EXPECT_TRUE(fails({"tune"}, 2, "PROBLEM"));
  EXPECT_TRUE(fails({"tune", "w.csv", "--param", "kc=big"}, 2, "kc=64,128"));
  EXPECT_TRUE(fails({"tune", "w.csv", "--param", "kc=8", "--param", "KC=16"}, 2, "twice"));
  EXPECT_TRUE(fails({"tune", "w.csv", "--shard", "0/2"}, 2, "I/N"));
  EXPECT_TRUE(fails({"tune", "w.csv", "--csv", "w.csv"}, 2, "overwrite"));
  EXPECT_TRUE(fails({"tune", "w.csv", "--csv", "./gemm.db"}, 2, "database"));
  EXPECT_FALSE(exists("gemm.db"));
  EXPECT_TRUE(fails({"tune", "w.csv", "--csv", "absent/rows.csv"}, 1, "absent/rows.csv"));
  EXPECT_TRUE(fails({"tune", "w.csv", "--strategy", "Strassen"}, 1, "Reshaped"));
}

TEST_F(CampaignCommandTest, ShardsRenewEachStaleWinnerOnce) {
  const std::unique_ptr<Engine> engine = open_engine("cpu").value();
  Database database = Database::open(path("gemm.db"), Database::Access::kWrite).value();
  for (int m = 1; m <= 4; ++m) {
    const Problem problem = make_problem(m, 8, 8, 1, DType::kF32);
    const Config config = engine->default_config(problem, dense_strides(problem)).value();
    const Measurement old{engine->device(),
                          problem,
                          config,
                          {{"kernel", {1}}},
                          1,
                          engine->threads(),
                          false,
                          kOwnTuner,
                          m == 4 ? engine->version(config.strategy) : "old",
                          {},
                          "median"};
    ASSERT_TRUE(database.commit_tuning({old}, 0, 1).ok());
  }
  std::multiset<std::string> renewed;
  for (const char* shard : {"1/2", "2/2"}) {
    for (const auto& row : json({"tune", "--stale", "--shard", shard, "--budget", "1s", "--param", "mr=1"}))
      renewed.insert(row["problem"].get<std::string>());
  }
  EXPECT_EQ(renewed, (std::multiset<std::string>{"1,8,8,1,f32", "2,8,8,1,f32", "3,8,8,1,f32"}));
  EXPECT_TRUE(exists("gemm.shard-2-of-2.db"));

  EXPECT_EQ(json({"tune", "--stale", "3..4,8,8,1,f32", "--budget", "20ms"}).size(), 1);
  EXPECT_TRUE(fails({"tune", "--stale", "--budget", "1ns"}, 1, "1 of 2 problems"));
  EXPECT_EQ(json({"tune", "--stale", "--budget", "1ns"}).size(), 2) << "the first is still of the campaign";
  EXPECT_EQ(json({"tune", "--stale"}).size(), 0);
}

TEST_F(CampaignCommandTest, TimesWeightsColdWhenTheWorkloadOverflowsTheCache) {
  write("layers.csv", "M,N,K,dtype,calls,copies\n1,256,256,f32,100000,100000\n");
  EXPECT_EQ(json({"tune", "layers.csv", "--budget", "10ms"}).at(0)["cold"], true);
  EXPECT_EQ(json({"tune", "layers.csv", "--budget", "10ms", "--cache", "warm"}).at(0)["cold"], false);
}

}  // namespace
}  // namespace gd
