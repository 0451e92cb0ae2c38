// What is stored, and which measurement wins.

#include <algorithm>
#include <cmath>
#include <random>

#include "store/store_test.h"

namespace gd {
namespace {

class DatabaseTest : public StoreTest {
 protected:
  std::vector<std::string> winning_configs() const {
    std::vector<std::string> configs;
    const std::vector<DeviceWinners> devices = database_.winners().value();
    for (const DeviceWinners& device : devices) {
      for (const Winner& winner : device.winners) configs.push_back(winner.config);
    }
    return configs;
  }

  Database database_ = open(kWrite).value();
};

using Texts = std::vector<std::string>;

TEST_F(DatabaseTest, KeepsEveryFieldExactly) {
  Measurement run = make_run("Tile m=-3 n=9007199254740993", 0.1 + 0.2, "it's'); DROP TABLE winners;--",
                             "5,6,7,2,bf16,NT,relu");
  run.phases = {{"reshape", {0, 1e-9}}, {"kernel", {0.1 + 0.2, 1.0 / 3}}};
  run.threads = 12;
  run.cold = true;
  run.origin = "results/1";
  run.launches = {{"first<float>", {1, 2, 3}, {4, 5, 6}, 7, 8, 0.25, 9.5}, {"second"}};
  ASSERT_EQ(database_.commit(batch_of({run})).value().added, 1);

  const Measurement back = all_runs(open(kRead).value()).at(0);
  const auto fields = [](const Measurement& m) {
    const KernelLaunch& k = m.launches.at(0);
    return std::tie(m.device, m.problem, m.config, m.time_ms, m.threads, m.cold, m.source, m.version,
                    m.statistic, m.origin, m.phases.at(0).name, m.phases.at(0).samples_ms,
                    m.phases.at(1).samples_ms, k.name, k.grid, k.block, k.registers, k.shared_bytes,
                    k.occupancy, k.time_us, m.launches.at(1).name);
  };
  EXPECT_TRUE(fields(back) == fields(run));
}

TEST_F(DatabaseTest, TheLastVerdictWinsAndNotTheLeastTime) {
  ASSERT_TRUE(database_.commit_tuning({make_run("Lucky", 1), make_run("Steady", 2)}, 1, 3).ok());
  const Winner winner = database_.winners().value().at(0).winners.at(0);
  EXPECT_EQ(winner.config, "Steady");
  EXPECT_EQ(winner.time_ms, 2);
  EXPECT_EQ(winner.default_ms, 3);

  ASSERT_TRUE(database_.commit_tuning({make_run("Later", 5)}, 0, 6).ok());
  ASSERT_TRUE(database_
                  .commit(batch_of(
                      {make_run("NeverChosen", 0.5), make_run("NeverChosen", 1, kOwnTuner, "8,8,8,1,f32")}))
                  .ok());
  EXPECT_EQ(winning_configs(), Texts{"Later"});
}

TEST_F(DatabaseTest, AVerdictReplacesOneFromAClockThatRanAhead) {
  Measurement future = make_run("Future", 1);
  future.chosen = true;
  future.measured_at = int64_t{1} << 50;
  ASSERT_TRUE(database_.commit(batch_of({future})).ok());
  ASSERT_TRUE(database_.commit_tuning({make_run("Now", 2)}, 0, 2).ok());
  EXPECT_EQ(winning_configs(), Texts{"Now"});
}

TEST_F(DatabaseTest, TunersThreadCountsAndDevicesHaveTheirOwnWinners) {
  Measurement threaded = make_run("Threaded", 9, "arm");
  threaded.threads = 4;
  Measurement elsewhere = make_run("Elsewhere", 8, "arm");
  elsewhere.device.features = "sms=114";
  ASSERT_TRUE(database_
                  .commit(batch_of({make_run("Slow", 2, "arm"), make_run("Fast", 1, "arm"),
                                    make_run("Other", 7, "clblast"), threaded, elsewhere}))
                  .ok());
  EXPECT_EQ(winning_configs(), (Texts{"Elsewhere", "Fast", "Other", "Threaded"}));

  const std::vector<DeviceWinners> one = database_.winners([](const Device& d) { return d == kGpu; }).value();
  ASSERT_EQ(one.size(), 1);
  EXPECT_EQ(one[0].find("64,64,64,1,f16").size(), 3);
  EXPECT_TRUE(one[0].find("64,64,64,1,f32").empty());
  const StoredDevice stored = database_.devices().value().at(1);
  EXPECT_EQ(stored.problems, 1);
  EXPECT_EQ(stored.measurements, 4);
}

TEST_F(DatabaseTest, WinnersDoNotDependOnTheOrderOfArrival) {
  std::mt19937 random(1);
  std::vector<Measurement> runs;
  for (int i = 0; i < 60; ++i) {
    // Few distinct times and dates, so that there are ties.
    Measurement& run =
        runs.emplace_back(make_run("Tile m=" + std::to_string(i), 1 + random() % 2, i % 2 ? "arm" : kOwnTuner,
                                   std::to_string(1 + i % 3) + ",8,8,1,f32"));
    run.chosen = run.source == kOwnTuner && random() % 2;
    run.measured_at = random() % 2;
  }
  ASSERT_TRUE(database_.commit(batch_of(runs)).ok());
  ASSERT_EQ(winning_configs().size(), 6);
  for (int round = 0; round < 5; ++round) {
    std::shuffle(runs.begin(), runs.end(), random);
    Database other = Database::in_memory().value();
    for (const Measurement& run : runs) ASSERT_TRUE(other.commit(batch_of({run})).ok());
    EXPECT_TRUE(other.winners().value() == database_.winners().value());
  }
}

TEST_F(DatabaseTest, ARunIsKnownByItsContent) {
  Measurement repeat = make_run("Tile", 1, "arm");
  repeat.origin = "second campaign";
  const CommitCounts counts = database_
                                  .commit(batch_of({make_run("Tile", 1, "arm"), make_run("Tile", 1, "arm"),
                                                    make_run("Tile", 1.5, "arm"), repeat}))
                                  .value();
  EXPECT_EQ(counts.added, 3);
  EXPECT_EQ(counts.known, 1);
}

TEST_F(DatabaseTest, ImpossibleTimesAreRefusedWithTheRestOfTheirSearch) {
  for (const double time_ms : {0.0, -1.0, 1e-12, double{NAN}, double{INFINITY}}) {
    EXPECT_TRUE(absl::IsInvalidArgument(
        database_.commit_tuning({make_run("Good", 1), make_run("Bad", time_ms)}, 0, 1)))
        << time_ms;
  }
  EXPECT_FALSE(database_.commit_tuning({make_run("Good", 1)}, 1, 1).ok());
  EXPECT_TRUE(all_runs(database_).empty());
}

TEST_F(StoreTest, AConfigThatHasSinceRunIsNoLongerAFailure) {
  Database database = open(kWrite).value();
  const Measurement run = make_run("Tile m=1", 1);
  const std::string problem = to_string(run.problem);
  ASSERT_EQ(database.commit_failures(
                kGpu, {{problem, "Tile m=1", "hung", true}, {problem, "Tile m=2", "hung", true}}),
            absl::OkStatus());
  ASSERT_EQ(database.commit_tuning({run}, 0, 0), absl::OkStatus());
  const std::vector<Failure> left = database.failures(kGpu, run.problem).value();
  ASSERT_EQ(left.size(), 1);
  EXPECT_EQ(left[0].config, "Tile m=2");
}

}  // namespace
}  // namespace gd
