// verify, merge, diff and the exports of winners, from the command line.
#include <csignal>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "dispatch/backends.h"
#include "store/winner_table.h"
#include "tools/gemmdb_test.h"
#include "tune/journal.h"

namespace gd {
namespace {

class Deploy : public GemmdbTest {
 protected:
  // A row for this machine's CPU, with its default config.
  Winner row(const std::string& problem, double time_ms) const {
    const Problem parsed = parse_problem(problem).value();
    const Config config = engine_->default_config(parsed, dense_strides(parsed)).value();
    return {problem,       1,     kOwnTuner,    to_string(config), engine_->version(config.strategy), time_ms,
            time_ms * 1.1, false, 1800000000123};
  }

  void write_table(const std::string& name, std::vector<Winner> rows) const {
    const DeviceWinners device{engine_->device(), std::move(rows)};
    write(name, format_winner_table({&device, 1}));
  }

  std::string table_of(const std::string& database) const {
    return gemmdb({"export", "--format", "csv", "--db", database}).out;
  }

  const std::unique_ptr<Engine> engine_ = open_engine("cpu", {.threads = 1}).value();
};

TEST_F(Deploy, BothExportsHoldTheWinnersWithoutLoss) {
  json({"import", results_, "--device", "=Mali; \"G76\""});
  json({"import", source_path("db/tables/h100.csv")});
  json({"tune", "16,16,16,1,f32", "--budget", "50ms"});
  const std::string table = table_of("gemm.db");

  json({"export", "--format", "csv", "winners.csv"});
  json({"import", "winners.csv", "--db", "from-csv.db"});
  EXPECT_EQ(table_of("from-csv.db"), table);
  EXPECT_EQ(json({"query", "16,16,16,1,f32", "--device", "cpu", "--db", "from-csv.db"})[0]["source"],
            "measured");

  json({"export", "--format", "db", "small.db"});
  EXPECT_EQ(table_of("small.db"), table);
  EXPECT_LT(read("small.db").size(), read("gemm.db").size());
  EXPECT_EQ(json({"merge", "small.db"})["added"], 0);
  EXPECT_TRUE(fails({"export", "--format", "db", "small.db"}, 1, "--force"));
  EXPECT_TRUE(fails({"export", "--format", "db", "gemm.db", "--force"}, 2, "would overwrite gemm.db"));
  EXPECT_TRUE(fails({"export", "--format", "db"}, 2, "needs a file"));
}

TEST_F(Deploy, ExportReplacesALinkedFileInOneStepAndKeepsItsPermissions) {
  namespace fs = std::filesystem;
  write_table("a.csv", {row("4,4,4,1,f32", 1)});
  json({"import", "a.csv"});
  write("v1.db", "old");
  const fs::perms group_only = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_read;
  fs::permissions(path("v1.db"), group_only);
  fs::create_symlink("v1.db", path("current.db"));
  fs::create_hard_link(path("v1.db"), path("still-open"));  // what a program that is reading it has

  json({"export", "--format", "db", "current.db", "--force"});
  EXPECT_TRUE(fs::is_symlink(path("current.db")));
  EXPECT_EQ(table_of("v1.db"), read("a.csv"));
  EXPECT_EQ(fs::status(path("v1.db")).permissions(), group_only);
  EXPECT_EQ(read("still-open"), "old");
}

TEST_F(Deploy, ImportNeverGivesOneDevicesTunedRowsToAnother) {
  write_table("a.csv", {row("4,4,4,1,f32", 1)});
  write("fleet.csv", read("a.csv") + "cpu,Other,neon,,\"8,8,8,1,f32\",1,gemmdb,Native mr=1,1,2,0,1,7\n");
  EXPECT_EQ(json({"import", "fleet.csv", "--device", "cpu"})["skipped_parts"].size(), 1);
  EXPECT_EQ(table_of("gemm.db"), read("a.csv"));
  EXPECT_EQ(json({"import", "fleet.csv", "--device", "other"})["imported"], 1);
  EXPECT_EQ(json({"diff", "fleet.csv", "--check"})["same"], 2);
  EXPECT_TRUE(fails({"import", "a.csv", "--device", "Third"}, 1, "another device than --device"));
}

TEST_F(Deploy, ATableThatASpreadsheetSavedImportsTheSame) {
  write("saved.csv",
        "\xEF\xBB\xBFOur winners\r\n"
        "Backend;Device;Family;Features;Problem;Threads;Source;Config;Time_ms;Default_ms;Cold;Version;"
        "Measured_at\r\n"
        "CUDA;Card;sm_90;;8,8,8,1,F16;0;GemmDB;Dot lanes=32;0,25;0,5;TRUE;1;7\r\n;;;;\r\n");
  json({"import", "saved.csv"});
  EXPECT_TRUE(contains(table_of("gemm.db"),
                       "\ncuda,Card,sm_90,,\"8,8,8,1,f16\",0,gemmdb,Dot lanes=32,0.25,0.5,1,1,7\n"));
  write("broken.csv", absl::StrReplaceAll(read("saved.csv"), {{"0,25", "quick"}}));
  EXPECT_TRUE(fails({"import", "broken.csv"}, 1, "'quick' is not a value for time_ms"));
}

TEST_F(Deploy, DiffTellsEachKindOfChange) {
  Winner retuned = row("8,8,8,1,f32", 1), cooled = row("9,9,9,1,f32", 3);
  retuned.config = "Other x=1";
  cooled.cold = true;
  write_table("a.csv", {row("4,4,4,1,f32", 1), row("5,5,5,1,f32", 1), row("6,6,6,1,f32", 1),
                        row("7,7,7,1,f32", 1), row("8,8,8,1,f32", 1), row("9,9,9,1,f32", 1)});
  write_table("b.csv", {row("3,3,3,1,f32", 1), row("4,4,4,1,f32", 1.04), row("5,5,5,1,f32", 1.5),
                        row("6,6,6,1,f32", 0.5), retuned, cooled});
  json({"import", "b.csv"});

  const nlohmann::json diff = json({"diff", "a.csv", "gemm.db"});
  std::string changes;
  for (const auto& change : diff["differences"])
    absl::StrAppend(&changes, change["problem"].get<std::string>().substr(0, 2),
                    change["change"].get<std::string>(), " ");
  EXPECT_EQ(changes, "5,slower 6,faster 8,changed 9,changed 3,added 7,removed ");
  EXPECT_EQ(diff["same"], 1);
  EXPECT_TRUE(contains(gemmdb({"diff", "a.csv", "--percent", "2"}).out, "2 slower, 1 faster"));
  EXPECT_TRUE(fails({"diff", "a.csv", "b.csv", "--check"}, 1, "slower or removed: 2 winners"));
  EXPECT_EQ(json({"diff", "b.csv", "--check"})["same"], 6);
  EXPECT_TRUE(fails({"diff", "a.csv", "absent.db"}, 1, "absent.db"));
}

TEST_F(Deploy, MergeKeepsWhatShardsFinishedAndNamesTheRest) {
  write_table("a.csv", {row("4,4,4,1,f32", 1)});
  json({"import", "a.csv", "--db", "gemm.shard-1-of-3.db"});
  EXPECT_TRUE(fails({"merge", "gemm.shard-1-of-3.db", "typo.db"}, 1, "typo.db"));
  EXPECT_FALSE(exists("gemm.db"));

  write("gemm.shard-2-of-3.db", "damaged");
  EXPECT_TRUE(fails({"merge", "gemm.shard-1-of-3.db", "gemm.shard-2-of-3.db"}, 1, "shard 2 of 3 is missing"));
  EXPECT_EQ(table_of("gemm.db"), read("a.csv"));
  EXPECT_EQ(json({"merge", "gemm.shard-1-of-3.db", "gemm.db"})["shards_not_named"],
            nlohmann::json::array({"gemm.shard-2-of-3.db", "gemm.shard-3-of-3.db"}));
}

TEST_F(Deploy, MergeNamesAShardThatWasKilledBeforeItsFirstResult) {
  const RunningCommand shard =
      start("gemmdb", {"tune", "256,256,256,1,f32", "--shard", "1/1", "--budget", "1m"});
  for (int ms = 0; ms < 20000 && !has_unfinished_campaign(path("gemm.shard-1-of-1.db")); ++ms)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  kill(shard.process, SIGKILL);
  EXPECT_EQ(finish(shard).exit_code, 128 + SIGKILL);
  EXPECT_TRUE(fails({"merge", "gemm.shard-1-of-1.db"}, 1, "shard 1 of 1 is unfinished"));
}

TEST_F(Deploy, VerifyTimesWinnersListsStaleOnesAndNeverPredictsARowFromItself) {
  Winner poor = row("96,96,96,1,f32,TT", 0.001), stale = row("16,16,16,1,f64", 1);
  Config config = parse_config(poor.config).value();
  config.params["kc"] = config.params["mr"] = 1;
  poor.config = to_string(config);
  poor.default_ms = 1;
  stale.version = "0";
  write_table("a.csv", {poor, stale});
  json({"import", "a.csv"});

  const nlohmann::json report = json({"verify", "--threads", "1", "--budget", "100ms"});
  ASSERT_EQ(report["problems"].size(), 1);
  EXPECT_EQ(report["problems"][0]["config"], poor.config);
  EXPECT_EQ(report["problems"][0]["predicted_config"], row(poor.problem, 1).config);
  EXPECT_EQ(report["problems"][0]["predicted_speed"], report["problems"][0]["default_speed"]);
  EXPECT_GT(report["problems"][0]["time_ms"], 0);
  ASSERT_EQ(report["stale"].size(), 1);
  EXPECT_EQ(report["stale"][0]["problem"], stale.problem);
  EXPECT_TRUE(contains(gemmdb({"verify", "--threads", "3"}).out, "1 winner of other thread counts"));

  poor.config = absl::StrReplaceAll(poor.config, {{"mr=1", "mr=999"}});
  ++poor.measured_at;
  write_table("b.csv", {poor});
  json({"import", "b.csv"});
  EXPECT_TRUE(fails({"verify", "--threads", "1"}, 1, "1 of 1 problem failed"));
  write("empty.db", "");
  EXPECT_TRUE(fails({"verify", "--db", "empty.db"}, 1, "nothing has been tuned"));
}

TEST_F(Deploy, SlurmSaysWhatIsMissingAndLeavesNoFolder) {
  environment_["PATH"] = path("empty");
  EXPECT_TRUE(fails({"tune", "8,8,8,1,f32", "--slurm"}, 1, "cannot run sbatch"));
  EXPECT_FALSE(exists("gemm.slurm-1"));
  EXPECT_TRUE(fails({"tune", "8,8,8,1,f32", "--shards", "2"}, 2, "for --slurm"));
  EXPECT_TRUE(fails({"tune", "8,8,8,1,f32", "--slurm", "--shard", "1/2"}, 2, "its own shards"));
}

}  // namespace
}  // namespace gd
