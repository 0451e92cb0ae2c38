#include "store/merge.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "store/samples.h"
#include "store/store_test.h"
#include "store/winner_table.h"

namespace gd {
namespace {

Measurement imported(const std::string& config, std::vector<double> samples, const std::string& statistic) {
  Measurement run = make_run(config, 1, "arm");
  run.phases = {{"kernel", std::move(samples)}};
  run.statistic = statistic;
  run.time_ms = run_time_ms(run.phases, statistic);
  return run;
}

Measurement chosen(const std::string& config, double time_ms, int64_t measured_at,
                   const Device& device = kGpu) {
  Measurement run = make_run(config, time_ms);
  run.device = device;
  run.chosen = true;
  run.measured_at = measured_at;
  run.launches = {{.name = config}};
  return run;
}

// All that the file holds.
std::string dump(const Database& database) {
  const std::vector<DeviceWinners> winners = database.winners().value();
  std::string text = format_winner_table(winners);
  for (const DeviceWinners& device : winners) {
    for (const Measurement& run : all_runs(database, device.device)) {
      absl::StrAppend(&text, to_string(run.config), " ", run.statistic, " ", run.time_ms, " ",
                      run.launches.size(), "\n");
    }
  }
  const auto add = [&](const Device&, const Failure& f) {
    absl::StrAppend(&text, f.config, " ", f.reason, "\n");
  };
  EXPECT_TRUE(database.for_each_failure(add).ok());
  return text;
}

class Merge : public StoreTest {
 protected:
  // `Jumpy` is the fastest by its minimum, and `Steady` by its mean.
  Merge() {
    Device other = kGpu;
    other.features = "sms=114";
    store("a.db", {imported("Jumpy", {1, 9}, "min"), imported("Slow", {6, 8}, "min"), chosen("Old", 1, 100)},
          {"crashed", true});
    store("b.db",
          {imported("Steady", {3, 3}, "mean"), imported("Slow", {6, 8}, "mean"), chosen("New", 2, 200)},
          {"wrong", false});
    store("c.db", {chosen("Apart", 0.5, 300, other), make_run("Lucky", 0.1)}, {"timed out", false});
  }

  void store(const std::string& name, const std::vector<Measurement>& runs,
             const std::pair<std::string, bool>& failure) {
    Database database = open(kWrite, name).value();
    EXPECT_TRUE(database.commit(batch_of(runs)).ok());
    EXPECT_TRUE(database.commit_failures(kGpu, {{"8,8,8,1,f16", "Bad", failure.first, failure.second}}).ok());
  }

  std::vector<std::string> files_ = {path("a.db"), path("b.db"), path("c.db")};
};

TEST_F(Merge, KeepsDevicesApartAndRanksImportsByOneStatistic) {
  Database database = Database::in_memory().value();
  EXPECT_EQ(merge_databases(files_, database).value().runs.added, 7);
  const std::vector<DeviceWinners> winners = database.winners().value();
  std::string configs;
  for (const auto& [device, rows] : winners) {
    for (const Winner& row : rows) absl::StrAppend(&configs, device.features, " ", row.config, "; ");
  }
  EXPECT_EQ(configs, "sms=114 Apart; sms=132 Steady; sms=132 New; ");
  EXPECT_EQ(database.failures(kGpu, *parse_problem("8,8,8,1,f16")).value().at(0).reason, "crashed");
}

TEST_F(Merge, GivesOneResultInAnyOrderAndGroupingAndTwice) {
  Database together = Database::in_memory().value();
  ASSERT_TRUE(merge_databases(files_, together).ok());
  do {
    copy_file(files_[0], folder_ / "into.db", std::filesystem::copy_options::overwrite_existing);
    Database database = open(kWrite, "into.db").value();
    for (const std::string& file : {files_[1], files_[2]})
      ASSERT_TRUE(merge_databases({&file, 1}, database).ok());
    EXPECT_EQ(dump(database), dump(together)) << files_[0] << " " << files_[1];

    const CommitCounts again = merge_databases(files_, database).value().runs;
    EXPECT_EQ(again.added + again.reranked, 0);
    EXPECT_EQ(dump(database), dump(together));
  } while (std::ranges::next_permutation(files_).found);
}

TEST_F(Merge, WritesNothingIfAFileCannotBeRead) {
  write("notes.db", "not a database");
  files_.push_back(path("notes.db"));
  Database database = Database::in_memory().value();
  EXPECT_FALSE(merge_databases(files_, database).ok());
  EXPECT_TRUE(database.devices().value().empty());
}

TEST_F(Merge, CopiedWinnersAreTheSameRunsAndNoOthers) {
  Database all = Database::in_memory().value(), small = open(kWrite, "small.db").value();
  ASSERT_TRUE(merge_databases(files_, all).ok());
  ASSERT_TRUE(copy_winners(all, all.winners().value(), small).ok());
  EXPECT_EQ(small.winners().value(), all.winners().value());
  const std::string file = path("small.db");
  const CommitCounts counts = merge_databases({&file, 1}, all).value().runs;
  EXPECT_EQ(counts.known, 3);
  EXPECT_EQ(counts.added, 0);
}

}  // namespace
}  // namespace gd
