#include "tune/explorer.h"

#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "store/file.h"
#include "tune/replay.h"

namespace gd {
namespace {

// The configs that it proposes, when each takes `time_ms`.
std::vector<Config> explore(Space space, size_t most, const std::function<double(const Config&)>& time_ms) {
  if (!space.estimate_ms) space.estimate_ms = [](const Config&) { return 1.0; };
  Explorer explorer(std::move(space), 1);
  std::vector<Config> proposed;
  while (proposed.size() < most) {
    const std::optional<Config> config = explorer.propose();
    if (!config) break;
    explorer.learn(*config, time_ms(*config));
    proposed.push_back(*config);
  }
  return proposed;
}

// As cuBLASLt's: no parameter is listed, and a value's size means nothing.
TEST(Explorer, ReachesAnUnlistedSpaceThroughNeighboursAlone) {
  const auto steps = [](const Config& from) {
    std::vector<Config> all = {{"Lt", {{"algo", from.get("algo")}, {"tile", (from.get("tile") + 7) % 20}}}};
    for (const int64_t algo : {6, 21, 66})
      all.push_back({"Lt", {{"algo", algo}, {"tile", from.get("tile")}}});
    return all;
  };
  const std::vector<Config> proposed = explore(
      {.strategies = {{"Lt"}}, .starts = {{"Lt"}, {"Lt", {{"algo", 6}, {"tile", 0}}}}, .neighbours = steps},
      1000, [](const Config& c) { return c.get("algo") == 21 ? 1.0 : 2.0; });
  std::set<std::string> distinct;
  for (const Config& config : proposed) distinct.insert(to_string(config));
  EXPECT_EQ(distinct.size(), proposed.size());
  EXPECT_TRUE(distinct.contains("Lt algo=66 tile=13"));
  EXPECT_GT(std::count_if(proposed.begin(), proposed.begin() + 30,
                          [](const Config& c) { return c.get("algo") == 21; }),
            15)
      << "it learns which algorithm is fast";
}

// A GPU has time for few configs, and each strategy offers a dozen starts.
TEST(Explorer, LeavesASlowStrategyAfterItsOpeningAndReturnsLast) {
  Space space{.strategies = {{"Slow"}, {"Fast"}, {"Close"}}, .neighbours = [](const Config& from) {
                const bool steps = from.strategy == "Fast" && from.get("x") < 40;
                return std::vector<Config>(steps ? 1 : 0, {"Fast", {{"x", from.get("x") + 12}}});
              }};
  for (int i = 0; i < 36; ++i) space.starts.push_back({space.strategies[i % 3].name, {{"x", i / 3}}});
  const std::map<std::string, double> times = {{"Slow", 4}, {"Fast", 1}, {"Close", 1.1}};
  const std::vector<Config> all = explore(space, 999, [&](const Config& c) { return times.at(c.strategy); });
  const std::span early(all.data(), 30);
  EXPECT_EQ(std::ranges::count(early, "Slow", &Config::strategy), 2);
  EXPECT_GE(std::ranges::count(early, "Close", &Config::strategy), 6);
  EXPECT_EQ(std::ranges::count(all, "Slow", &Config::strategy), 12);
}

TEST(Explorer, KeepsOpeningAStrategyUntilOneOfItsStartsRuns) {
  Space space{.strategies = {{"A", {{"x", {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}}}}, {"B"}},
              .starts = {{"A", {{"x", 0}}}}};
  for (int x = 0; x < 5; ++x) space.starts.push_back({"B", {{"x", x}}});
  const auto time_ms = [](const Config& c) { return c.strategy == "B" && c.get("x") < 4 ? INFINITY : 1; };
  EXPECT_EQ(to_string(explore(space, 6, time_ms).back()), "B x=4");
}

TEST(Explorer, WithoutJumpsKeepsToTheNeighbours) {
  Space space{.strategies = {{"S", {{"x", {0, 1, 2, 3, 4, 5}}}}},
              .starts = {{"S", {{"x", 0}}}},
              .neighbours = [](const Config&) {
                return std::vector<Config>{{"S", {{"x", 1}}}};
              }};
  const auto flat = [](const Config&) { return 1.0; };
  EXPECT_EQ(explore(space, 99, flat).size(), 6);
  space.jumps = false;
  EXPECT_EQ(explore(space, 99, flat).size(), 2);
}

TEST(Replay, FindsAValleyInAFewPercentOfATable) {
  std::string csv = "strategy,x,y,z,time_ms,failure\nS,99,0,0,,it crashed\n";
  for (int i = 0; i < 16 * 16 * 8; ++i) {
    const int x = i % 16, y = i / 16 % 16, z = i / 256;
    absl::StrAppend(&csv, "S,", x, ",", y, ",", z, ",", 1 + 0.1 * std::hypot(x - 11, x - y - 7, z - 2), "\n");
  }
  const TimeTable table = TimeTable::parse(csv, "t.csv").value();
  EXPECT_EQ(table.size(), 2049);
  const std::vector<double> shares = table.replay(std::vector<size_t>{1, 60}, 10);
  EXPECT_LT(shares[0], 0.7) << "it has no knowledge of the answer";
  EXPECT_GT(shares[1], 0.99);
}

TEST(Replay, RefusesWhatIsNoTable) {
  const std::pair<const char*, const char*> faults[] = {{"x,y\n1,2\n", "holds no configs"},
                                                        {"x,time_ms\n1,0\n", "t.csv:2: \"0\" is not a time"},
                                                        {"x,time_ms\n1.5,2\n", "not a whole number"},
                                                        {"problem,x,time_ms\na,1,1\nb,1,1\n", "one problem"}};
  for (const auto& [text, message] : faults)
    EXPECT_TRUE(absl::StrContains(TimeTable::parse(text, "t.csv").status().message(), message)) << text;
}

TEST(Replay, NearsTheOptimumOfKernelTunersTables) {
  for (const char* card : {"rtx3090", "rtx2080ti"}) {
    const std::string path = absl::StrCat(GD_SAMPLES "/kernel_tuner/xgemm_4096_", card, "_exhaustive.csv");
    if (!std::filesystem::exists(path)) GTEST_SKIP() << "there is no " << path;
    const TimeTable table = TimeTable::parse(read_file(path, 1 << 24).value(), path).value();
    const std::vector<double> shares = table.replay(std::vector<size_t>{50, 100, 200}, 50);
    EXPECT_GE(shares[0], 0.95) << card;
    EXPECT_GE(shares[1], 0.98) << card;
    EXPECT_GE(shares[2], 0.99) << card;
  }
}

}  // namespace
}  // namespace gd
