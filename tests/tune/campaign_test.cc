#include "tune/campaign.h"

#include <gtest/gtest.h>

#include <fstream>

#include "absl/strings/match.h"
#include "support/loop_engine.h"
#include "support/scratch.h"

namespace gd::testing {
namespace {

// Notes each problem's share, and can stop the campaign as a kill would.
struct Witness : CampaignListener {
  void begin(const WorkloadItem& item, double share_ms, const Progress& /*progress*/) override {
    order.push_back(item.problem.m);
    shares_ms.push_back(share_ms);
  }
  absl::Status end(const TuningOutcome& /*outcome*/) override {
    spent_ms += shares_ms.back();
    return order.size() == stops_after ? absl::CancelledError("") : absl::OkStatus();
  }

  size_t stops_after = 0;
  double spent_ms = 0;  // the campaign's clock
  std::vector<int64_t> order;
  std::vector<double> shares_ms;
};

class CampaignTest : public ScratchTest {
 protected:
  // A new process's run.
  CampaignResult run(Witness& witness, const std::string& database = "gemm.db") {
    std::vector<Database> databases;
    databases.push_back(Database::open(path(database), Database::Access::kWrite).value());
    const Supervisor supervisor;
    const auto tuner =
        Tuner::create(std::make_unique<LoopEngine>(), std::move(databases), supervisor, {}).value();
    Journal journal = open_journal();
    witness.spent_ms = journal.spent_ms();
    options_.spent_ms = [&] { return witness.spent_ms; };
    return run_campaign(*tuner, workload_, options_, journal, witness);
  }

  Journal open_journal() const { return {path("gemm.db"), "a campaign"}; }

  Workload workload_ = parse_workload("M,N,K,calls\n1,4,4,1\n2,4,4,1000\n3,4,4,100\n", "", "f32").value();
  CampaignOptions options_{.budget_ms = 1e5, .grid = GridSpec{.parameters = {{"x", {1, 2}}}}};
};

TEST_F(CampaignTest, SpendsMostWhereMostIsAtStake) {
  Witness witness;
  const CampaignResult result = run(witness);
  EXPECT_EQ(witness.order, (std::vector<int64_t>{2, 3, 1}));
  EXPECT_GT(witness.shares_ms[0], 7e4);
  EXPECT_GT(witness.shares_ms[2], 2e3) << "none is starved";
  EXPECT_DOUBLE_EQ(witness.spent_ms, 1e5);
  EXPECT_EQ(result.outcomes[0].tuned->winner.problem.m, 1) << "results keep the workload's order";
}

TEST_F(CampaignTest, ARecordedTimeOutweighsTheCalls) {
  workload_[0].time_ms = 1e6;
  Witness witness;
  run(witness);
  EXPECT_EQ(witness.order[0], 1);
}

TEST_F(CampaignTest, EvenSharesKeepTheOrder) {
  options_.even = true;
  Witness witness;
  run(witness);
  EXPECT_EQ(witness.order, (std::vector<int64_t>{1, 2, 3}));
  for (const double ms : witness.shares_ms) EXPECT_NEAR(ms, 1e5 / 3, 1e-6);
}

TEST_F(CampaignTest, GoesOnWhereItStoppedAndThenBeginsAnew) {
  Witness first{}, second{}, third{};
  first.stops_after = 2;
  EXPECT_FALSE(run(first).status.ok());
  const CampaignResult result = run(second);
  EXPECT_EQ(second.order, (std::vector<int64_t>{1}));
  EXPECT_LT(second.shares_ms[0], 3e4) << "the budget is not given twice";
  for (const TuningOutcome& outcome : result.outcomes) EXPECT_EQ(outcome.tuned.value().timed, 5);
  run(third);
  EXPECT_EQ(third.order.size(), 3);
}

TEST_F(CampaignTest, AProblemThatIsRefusedHasAShareThatIsANumber) {
  workload_ = parse_workload("9000000,9000000,1\n9000000,9000000,2\n", "", "f32").value();
  Witness witness;
  EXPECT_TRUE(absl::IsResourceExhausted(run(witness).outcomes[1].tuned.status()));
  EXPECT_DOUBLE_EQ(witness.spent_ms, 1e5);
}

TEST_F(CampaignTest, TrustsTheDatabaseOverTheJournal) {
  Witness first{}, second{};
  first.stops_after = 2;
  run(first);
  run(second, "replaced.db");
  EXPECT_EQ(second.order.size(), 3);
}

TEST_F(CampaignTest, AJournalOutlivesACutLine) {
  open_journal().add_tuned("1,1,1,1,f32", false, 10);
  std::ofstream(std::filesystem::directory_iterator(path(""))->path(), std::ios::app)
      << "\n20 2,2,2,1,f32 tuned";
  open_journal().add_tuned("3,3,3,1,f32", true, 30);
  EXPECT_EQ(open_journal().tuned(),
            (std::map<std::string, bool>{{"1,1,1,1,f32", false}, {"3,3,3,1,f32", true}}));
  EXPECT_EQ(open_journal().spent_ms(), 30);
}

TEST(Roofline, LeavesLittleRoomAtTheCeiling) {
  const LoopEngine engine;
  // 1 GFLOP and 1 GB in a millisecond, but an odd M takes four times as long.
  Roofline roofline(engine, [](const Problem& p, bool) {
    return std::max(p.flops(), p.bytes()) / 1e9 * (p.m == 999 ? 4 : 1);
  });
  EXPECT_NEAR(roofline.assess(make_problem(999, 999, 999, 1, DType::kF32), false)->room, 0.75, 1e-9);
  EXPECT_EQ(roofline.assess(make_problem(1000, 999, 999, 1, DType::kF32), false)->room, 0.05);
  EXPECT_EQ(roofline.assess(make_problem(1, 999, 999, 1, DType::kF32), false)->room, 0.05)
      << "bound by memory";
}

// A letter for each problem, with 32 MB of cache.
std::string temperatures(const std::string& rows) {
  Workload workload = parse_workload("M,N,K,calls,copies\n" + rows, "", "f32").value();
  mark_cold(workload, 32 << 20);
  std::string letters;
  for (const WorkloadItem& item : workload) letters += item.cold ? 'c' : 'w';
  return letters;
}

TEST(ColdWeights, AreThoseThatTheWorkloadPushesOut) {
  EXPECT_EQ(temperatures("1,2048,2048\n1,1024,2048\n"), "ww");
  EXPECT_EQ(temperatures("1,2048,2048\n1,2048,3072\n"), "cc");
  EXPECT_EQ(temperatures("1..8,2048,2048\n"), "wwww") << "every M reads the same weights";
  EXPECT_EQ(temperatures("1,1024,1024,12,12\n"), "c") << "each layer has its own";
  EXPECT_EQ(temperatures("1,4096,4096\n8,64,64,100000\n8,128,128,1,0\n"), "cww")
      << "an inner loop, and no weights";
}

TEST(Grids, DropWhatCannotRunAndCompleteTheRest) {
  const LoopEngine engine;
  const Problem problem = make_problem(4, 4, 4, 1, DType::kF32);
  const std::vector<Strategy> far = find_strategies(engine, problem, "FAR").value();
  const auto expand = [&](const GridSpec& grid) { return expand_grid(engine, problem, far, grid); };

  const GridConfigs whole = expand({}).value();
  EXPECT_EQ(whole.valid.size(), 99);
  EXPECT_EQ(whole.dropped, (std::map<std::string, int64_t>{{"too large a tile", 1}}));
  EXPECT_EQ(expand({.parameters = {parse_parameter("X=3,3").value()}})->valid,
            (std::vector<Config>{{"Far", {{"x", 3}, {"y", 0}}}}));
  EXPECT_EQ(expand({.parameters = {parse_parameter("y=all").value()}})->valid.size(), 10);
  EXPECT_TRUE(absl::StrContains(expand({.configs = {{"", {{"x", 9}, {"y", 9}}}}}).status().message(),
                                "too large a tile"));
  const std::vector<int64_t> many(1000);
  EXPECT_TRUE(
      absl::StrContains(expand({.parameters = {{"x", many}, {"y", many}}}).status().message(), "the limit"));
  EXPECT_TRUE(absl::StrContains(find_strategies(engine, problem, "Mid").status().message(), "Near, Far"));
  EXPECT_TRUE(is_same_strategy("reshaped_rhs_only", "ReshapedOnlyRHS"));
}

TEST(Grids, TakeTheGuessesOfASpaceThatIsNotListed) {
  const GridConfigs grid =
      expand_grid(LoopEngine(), make_problem(4, 4, 4, 1, DType::kF32), {{"Far"}}, {.completes = false})
          .value();
  EXPECT_EQ(grid.valid.back(), (Config{"Far", {{"x", 0}, {"y", 0}}}));
}

}  // namespace
}  // namespace gd::testing
