#include "tune/search.h"

#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "absl/strings/match.h"
#include "support/loop_engine.h"
#include "tune/timing.h"
#include "tune/trial.h"

namespace gd::testing {
namespace {

// Far starts slower than the default, but its valley lies lower, eleven steps away.
double two_valleys(const Config& config) {
  const auto distance = [&](int x, int y) {
    return std::abs(config.get("x") - x) + std::abs(config.get("y") - y);
  };
  return config.strategy == "Near" ? 2 + 0.1 * distance(1, 1) : 1 + 0.3 * distance(7, 4);
}

class SearchTest : public ::testing::Test {
 protected:
  const Measurement& winner(const char* problem = "5,6,7,1,f32") {
    result_ = search(engine_, parse_problem(problem).value(), options_).value();
    return result_.measurements[result_.winner];
  }

  LoopEngine engine_;
  SearchOptions options_{.budget_ms = 1e6};
  SearchResult result_;
};

TEST_F(SearchTest, FindsTheBestOfEveryStrategy) {
  engine_.time_ms = two_valleys;
  const Measurement& best = winner();
  EXPECT_EQ(to_string(best.config), "Far x=7 y=4");
  EXPECT_EQ(best.time_ms, 1);
  EXPECT_EQ(best.launches.at(0).name, "Far x=7 y=4");
  EXPECT_DOUBLE_EQ(result_.default_ms, 2.2);
  const auto found = std::ranges::find(result_.measurements, best.config, &Measurement::config);
  EXPECT_LT(found - result_.measurements.begin(), 60) << "the space has 198 points";
}

TEST_F(SearchTest, AWrongAnswerIsNeverStored) {
  engine_.time_ms = two_valleys;
  engine_.fault = [](const Config& c) {
    return c.strategy == "Far" ? Fault::kDropsLastProduct : Fault::kNone;
  };
  EXPECT_EQ(to_string(winner().config), "Near x=1 y=1");
  EXPECT_EQ(result_.failures.size(), 1);
  for (const Measurement& each : result_.measurements) EXPECT_EQ(each.config.strategy, "Near");
}

TEST_F(SearchTest, AWrongDefaultLosesToASlowerConfig) {
  engine_.time_ms = [](const Config& c) { return c.strategy == "Near" ? 1 : 5; };
  engine_.fault = [](const Config& c) {
    return c.strategy == "Near" ? Fault::kSkipsLastElement : Fault::kNone;
  };
  EXPECT_EQ(winner().config.strategy, "Far");
  EXPECT_EQ(result_.default_ms, 0);
}

TEST_F(SearchTest, FailsWhenNothingIsRight) {
  engine_.fault = [](const Config&) { return Fault::kDropsLastProduct; };
  const absl::Status status = search(engine_, parse_problem("5,6,7,1,f32").value(), options_).status();
  EXPECT_TRUE(absl::StrContains(status.message(), "wrong answer")) << status;
}

TEST_F(SearchTest, KeepsTheDefaultAgainstASlightGain) {
  engine_.time_ms = [](const Config& c) { return c.strategy == "Near" ? 1 : 0.99; };
  EXPECT_EQ(to_string(winner().config), "Near x=0 y=0");
}

TEST_F(SearchTest, KeepsAnEarlierWinnerThatNoSearchWouldReach) {
  const Config island{"Far", {{"x", 88}, {"y", 8}}};
  engine_.time_ms = [&](const Config& c) { return c == island ? 1 : 2 + c.get("x") + c.get("y"); };
  EXPECT_NE(winner().config, island);
  options_.incumbents = {island};
  EXPECT_EQ(winner().config, island);
}

TEST_F(SearchTest, MeasuresOnlyTheDefaultWithNoBudget) {
  options_.budget_ms = 0;
  EXPECT_EQ(to_string(winner().config), "Near x=0 y=0");
  EXPECT_EQ(result_.measurements.size(), 1);
}

TEST_F(SearchTest, KeepsAnEarlierWinnerWithNoBudget) {
  engine_.time_ms = two_valleys;
  options_.budget_ms = 0;
  options_.incumbents = {{"Far", {{"x", 7}, {"y", 4}}}};
  EXPECT_EQ(to_string(winner().config), "Far x=7 y=4");
}

TEST_F(SearchTest, KeepsAnEarlierWinnerWhoseFirstReadingWasDisturbed) {
  const Config earlier{"Far", {{"x", 7}, {"y", 4}}};
  bool disturbed = true;
  options_.observe = [&](Stage, const Config& config, const auto&) {
    disturbed = disturbed && config != earlier;
  };
  engine_.time_ms = [&](const Config& c) { return c == earlier && disturbed ? 9 : two_valleys(c); };
  options_.budget_ms = 0;
  options_.incumbents = {earlier};
  EXPECT_EQ(winner().config, earlier);
}

TEST_F(SearchTest, AnImpossibleTimeCannotWin) {
  for (const double ms : {0.0, -1.0, 1e-12, double{NAN}, double{INFINITY}}) {
    engine_.time_ms = [&](const Config& c) { return c.strategy == "Far" ? ms : 2; };
    EXPECT_EQ(winner().config.strategy, "Near") << ms;
    EXPECT_TRUE(absl::StrContains(result_.failures.at(0).reason, "impossible time")) << ms;
  }
}

TEST_F(SearchTest, AClockThatBreaksInTheFinalCostsOnlyThatConfig) {
  const Config best{"Far", {{"x", 7}, {"y", 4}}};
  bool in_final = false;
  options_.observe = [&](Stage stage, const auto&...) { in_final = in_final || stage == Stage::kFinal; };
  engine_.time_ms = [&](const Config& c) { return in_final && c == best ? 0 : two_valleys(c); };
  EXPECT_NE(winner().config, best);
  EXPECT_EQ(result_.failures.at(0).config, to_string(best));
}

TEST_F(SearchTest, TimesAGridAndNothingElse) {
  engine_.time_ms = two_valleys;
  const std::vector<Config> grid = {{"Far", {{"x", 6}, {"y", 4}}}, {"Near", {{"x", 0}, {"y", 0}}}};
  options_.grid = grid;
  std::vector<Config> rows;
  options_.observe = [&](Stage stage, const Config& config, const auto& /*ms*/) {
    if (stage == Stage::kSearch) rows.push_back(config);
  };
  EXPECT_EQ(winner().config, grid[0]);
  EXPECT_EQ(rows, grid) << "the default too, since the grid has it";
  EXPECT_EQ(result_.measurements.size(), 2);
}

TEST_F(SearchTest, TimesAgainWhatABusyMachineSlowed) {
  const std::vector<Config> grid = {{"Far", {{"x", 7}, {"y", 4}}}};
  options_.grid = grid;
  int crowded_spans = 3;
  engine_.time_ms = [&](const Config& c) {
    return two_valleys(c) * (crowded_spans > 0 && c == grid[0] ? 9 : 1);
  };
  EXPECT_NE(winner().config, grid[0]);
  options_.judge_load = [&] {
    return --crowded_spans > 0 ? HostLoad::Verdict::kCrowded : HostLoad::Verdict::kQuiet;
  };
  EXPECT_EQ(winner().config, grid[0]);
  EXPECT_FALSE(result_.busy);
}

TEST_F(SearchTest, SaysWhenTheMachineStaysBusy) {
  options_.budget_ms = 40;
  options_.judge_load = [] { return HostLoad::Verdict::kCrowded; };
  winner();
  EXPECT_TRUE(result_.busy);
}

TEST(ColdTiming, NoCallFindsTheWeightsOfAnEarlierOne) {
  struct HostClockEngine : LoopEngine {
    absl::StatusOr<Stopwatch> stopwatch(const Plan& plan, std::span<const Operands> sets, int64_t /*calls*/,
                                        std::string_view label) const override {
      return Engine::stopwatch(plan, sets, 1, label);  // NOLINT(bugprone-parent-virtual-call)
    }
  } engine;
  struct Spy : Plan {
    absl::Status run(const Operands& operands) const override {
      a.insert(operands.a);
      reread += b.insert(operands.b).second ? 0 : 1;
      return absl::OkStatus();
    }
    mutable std::set<const void*> a, b;
    mutable int reread = 0;
  } spy;
  const auto trial =
      Trial::for_tuning(engine, make_problem(1, 64, 64, 1, DType::kF32), /*cold=*/true).value();
  for (int config = 0; config < 3; ++config) EXPECT_TRUE(trial->timer(spy, {}, "").value().read().ok());
  EXPECT_GE(spy.b.size(), 6);
  EXPECT_EQ(spy.reread, 0);
  EXPECT_EQ(spy.a.size(), 1);
}

TEST(Timing, AGainMustExceedTheNoise) {
  const std::vector<double> holder = {10, 10, 10, 10, 10};
  EXPECT_TRUE(wins_clearly(std::vector{9.5, 9.4, 9.6, 9.5, 30.0}, holder));
  EXPECT_FALSE(wins_clearly(std::vector{9.5, 7.0, 12.0, 8.0, 11.0}, holder));
}

// The calls in a reading, where each takes 100 ms but the very first seems to take 50 s.
int64_t calibrated_calls(const Sampling& sampling) {
  int64_t calls = 0;
  int readings = 0;
  const auto prepare = [&](int64_t count) -> absl::StatusOr<Stopwatch> {
    calls = count;
    return [&] { return ++readings == 1 ? 5e4 : 100.0; };
  };
  EXPECT_EQ(calibrate(prepare, sampling).value().first_ms, 100);
  return calls;
}

TEST(Timing, CalibrationIsNotMisledByASlowFirstCall) { EXPECT_EQ(calibrated_calls({.sample_ms = 1e4}), 100); }

}  // namespace
}  // namespace gd::testing
