// The order of the four sources, on an engine whose cost model the test controls.
#include "dispatch/choose.h"

#include <gtest/gtest.h>

#include <cmath>
#include <deque>
#include <filesystem>
#include <map>
#include <random>
#include <set>

#include "dispatch/backends.h"
#include "dispatch/neighbours.h"
#include "store/file.h"
#include "store/winner_table.h"
#include "support/loop_engine.h"

namespace gd {
namespace {

using ::testing::IsSubstring;

// Its default has x=0, and its model thinks that each step of x costs a fiftieth more.
class ModelEngine : public testing::LoopEngine {
 public:
  bool y_follows_m = false;

  int threads() const override { return 4; }
  absl::StatusOr<Config> default_config(const Problem& problem, const Strides& /*strides*/) const override {
    return Config{"Near", {{"x", 0}, {"y", y_follows_m ? problem.m / 32 : 0}}};
  }
  double estimate_ms(const Problem& /*problem*/, const Strides& /*strides*/,
                     const Config& config) const override {
    return 1 + 0.02 * config.get("x");
  }
};

constexpr char kProblem[] = "64,64,64,1,f32";
constexpr char kDefault[] = "Near x=0 y=0 (default)";
constexpr char kUnfit[] = "Far x=9 y=9";

// A row that was measured at twice the default's speed.
Winner tuned(const char* problem, const char* config) {
  return {.problem = problem,
          .threads = 4,
          .source = kOwnTuner,
          .config = config,
          .version = "1",
          .time_ms = 1,
          .default_ms = 2};
}

Winner imported(const char* problem, const char* config) {
  return {.problem = problem, .source = "arm", .config = config, .version = "20.02", .time_ms = 0.5};
}

class Choose : public ::testing::Test {
 protected:
  // `config (source)`, and then each row that was passed over, on a line of its own.
  std::string explain(const char* problem = kProblem) {
    stored_.sort();
    const std::string table = format_winner_table({&shipped_, 1});
    const ShippedTable tables[] = {{"test.csv", table}};
    const Chooser chooser(engine_, {stored_}, tables);
    const Choice choice = chooser.choose(*parse_problem(problem)).value();
    std::string text = to_string(choice.config) + " (" + to_string(choice.source) + ")";
    for (const auto& [row, reason] : choice.passed_over) text += "\n" + row->config + ": " + reason;
    return text;
  }
  std::string choose(const char* problem = kProblem) {
    const std::string text = explain(problem);
    return text.substr(0, text.find('\n'));
  }

  ModelEngine engine_;
  DeviceWinners stored_{engine_.device()};
  DeviceWinners shipped_{engine_.device()};
};

TEST_F(Choose, EachSourceOutranksTheNext) {
  EXPECT_EQ(choose(), kDefault);
  stored_.winners.push_back(tuned("96,64,64,1,f32", "Far x=1"));
  EXPECT_EQ(choose(), "Far x=1 (predicted)");
  shipped_.winners.push_back(tuned(kProblem, "Far x=80"));  // the model would never pick this
  EXPECT_EQ(choose(), "Far x=80 (predicted)");
  stored_.winners.push_back(imported(kProblem, "Far x=3"));
  EXPECT_EQ(choose(), "Far x=3 (imported)");
  stored_.winners.push_back(tuned(kProblem, "Far x=4"));
  EXPECT_EQ(explain(), "Far x=4 (measured)\nFar x=3: the measured row comes first");
}

TEST_F(Choose, UnfitRowsFallThroughWithTheirReason) {
  stored_.winners = {tuned(kProblem, kUnfit), imported(kProblem, "Far x"), tuned("nonsense", "Far")};
  const std::string text = explain();
  EXPECT_TRUE(text.starts_with(kDefault)) << text;
  EXPECT_PRED_FORMAT2(IsSubstring, "Far x=9 y=9: too large a tile", text);
  EXPECT_PRED_FORMAT2(IsSubstring, "'x' is not name=integer", text);
}

TEST_F(Choose, StaleRowsAndThoseOfOtherThreadsOrDevicesAreOnlyNeighbours) {
  stored_.winners = {tuned(kProblem, "Far x=1")};
  Winner& row = stored_.winners[0];
  row.version = "0";
  EXPECT_EQ(choose(), "Far x=1 (predicted)");
  row.version = "1";
  row.threads = 8;
  EXPECT_EQ(choose(), "Far x=1 (predicted)");
  row.threads = 4;
  stored_.device.name = "A sibling";
  EXPECT_EQ(choose(), "Far x=1 (predicted)");
  stored_.device.family = "another";
  EXPECT_EQ(choose(), kDefault);
}

TEST_F(Choose, AnImportedRowServesOnlyItsOwnProblemAndDevice) {
  stored_.winners = {imported(kProblem, "Far x=1")};
  EXPECT_EQ(choose("65,64,64,1,f32"), kDefault);
  stored_.device.name = "A sibling";
  EXPECT_EQ(choose(), kDefault);
}

TEST_F(Choose, NeighboursMustBeNearAndUseTheSameKernels) {
  for (const char* near : {"128,64,32,1,f32", "64,64,64,2,f32,beta,bias"}) {
    stored_.winners = {tuned(near, "Far x=1")};
    EXPECT_EQ(choose(), "Far x=1 (predicted)") << near;
  }
  for (const char* far : {"2048,64,64,1,f32", "256,256,128,1,f32", "64,64,64,1,f16", "64,64,64,1,f32,NT",
                          "64,64,64,1,f32,packed", "64,64,64,1,f32,tf32"}) {
    stored_.winners = {tuned(far, "Far x=1")};
    EXPECT_EQ(choose(), kDefault) << far;
  }
}

TEST_F(Choose, ALooserPrecisionServesOnlyTheCallerWhoAsks) {
  for (const auto& [exact, loose] :
       {std::pair{kProblem, "64,64,64,1,f32,tf32"}, {"64,64,64,1,f16", "64,64,64,1,f16,acc=f16"}}) {
    stored_.winners = {tuned(loose, "Far x=1"), imported(loose, "Far x=2")};
    shipped_.winners = {tuned(loose, "Far x=3")};
    EXPECT_EQ(choose(exact), kDefault);
    EXPECT_EQ(choose(loose), "Far x=1 (measured)");
  }
}

TEST_F(Choose, ANeighbourMustHaveGainedEnoughToOvercomeTheModel) {
  stored_.winners = {tuned("96,64,64,1,f32", "Far x=5")};
  EXPECT_EQ(choose(), "Far x=5 (predicted)");
  stored_.winners[0].default_ms = 1.01;
  EXPECT_TRUE(explain().starts_with(std::string(kDefault) + "\nFar x=5: expected to reach 9")) << explain();
}

TEST_F(Choose, NeighboursThatTheDefaultWonOutvoteAFartherGain) {
  stored_.winners = {tuned("128,64,64,1,f32", "Far x=5")};
  ASSERT_EQ(choose(), "Far x=5 (predicted)");
  for (const char* problem : {"60,64,64,1,f32", "64,60,64,1,f32", "64,64,60,1,f32"}) {
    stored_.winners.push_back(tuned(problem, "Near x=0 y=0"));
    stored_.winners.back().default_ms = 1;
  }
  EXPECT_EQ(choose(), "Near x=0 y=0 (predicted)");
}

TEST_F(Choose, OnlyWhatTuningChangedCarriesOver) {
  engine_.y_follows_m = true;
  stored_.winners = {tuned("96,64,64,1,f32", "Near x=1 y=3")};
  EXPECT_EQ(choose(), "Near x=1 y=2 (predicted)");
  stored_.winners = {tuned("96,64,64,1,f32", "Near x=1 y=5")};
  EXPECT_EQ(choose(), "Near x=1 y=5 (predicted)");
}

TEST_F(Choose, AnUnseenProblemIsNeverPredictedFromItsOwnRows) {
  stored_.winners = {tuned(kProblem, "Far x=1"), tuned("96,64,64,1,f32", "Far x=2")};
  const Problem problem = *parse_problem(kProblem);
  const Chooser chooser(engine_, {stored_}, {});
  EXPECT_EQ(to_string(chooser.choose_as_if_unseen(problem, dense_strides(problem)).value().config),
            "Far x=2");
}

TEST(NeighbourIndex, FindsWhatALookAtEveryRowWould) {
  std::minstd_rand random;
  const auto draw = [&] {
    return make_problem(1 + random() % 300, 1 + random() % 300, 1 + random() % 300, 1, DType::kF32);
  };
  std::vector<Problem> problems(500);
  std::ranges::generate(problems, draw);
  std::deque<Winner> rows;
  std::vector<Landmark> landmarks;
  landmarks.reserve(problems.size());
  for (const Problem& problem : problems)
    landmarks.push_back({&rows.emplace_back(tuned(to_string(problem).c_str(), "Far")), 0});
  const NeighbourIndex index(ModelEngine(), landmarks);

  for (int i = 0; i < 50; ++i) {
    const Problem p = draw();
    const auto apart = [](double x, double y) { return std::abs(std::log2(x / y)); };
    std::multiset<double> distances;
    for (const Problem& q : problems) distances.insert(apart(p.m, q.m) + apart(p.n, q.n) + apart(p.k, q.k));
    distances.erase(distances.upper_bound(NeighbourIndex::kMaxDistance), distances.end());
    const std::vector<Neighbour> near = index.nearest(p, "");
    ASSERT_EQ(near.size(), std::min(distances.size(), NeighbourIndex::kMaxNeighbours));
    auto expected = distances.begin();
    for (const Neighbour& neighbour : near) EXPECT_NEAR(neighbour.distance, *expected++, 1e-4);
  }
}

TEST_F(Choose, NeighboursThatConfirmTheDefaultAreNotPassedOver) {
  stored_.winners = {tuned("96,64,64,1,f32", "Near x=0 y=0"), tuned("128,64,64,1,f32", "Near x=0 y=0")};
  EXPECT_EQ(explain(), "Near x=0 y=0 (predicted)");
}

TEST_F(Choose, AStoredDeviceAnswersFromItsOwnRowsAlone) {
  stored_.winners = {imported(kProblem, kUnfit)};
  const Chooser chooser(stored_);
  const Choice choice = chooser.choose(*parse_problem(kProblem)).value();
  EXPECT_EQ(choice.source, Source::kImported);
  EXPECT_EQ(choice.time_ms(), 0.5);
  EXPECT_TRUE(absl::IsNotFound(chooser.choose(*parse_problem("65,64,64,1,f32")).status()));
}

TEST(ShippedTables, AreTheFilesOfTheirFolder) {
  std::map<std::string, std::string> files, embedded;
  std::error_code absent;
  for (const auto& file : std::filesystem::directory_iterator(GD_TABLES, absent)) {
    if (file.path().extension() == ".csv")
      files[file.path().filename()] = read_file(file.path(), 1 << 26).value();
  }
  for (const auto& [name, text] : shipped_tables()) embedded.emplace(name, text);
  EXPECT_EQ(embedded, files);
}

TEST(ShippedTables, EveryRowCanBeFound) {
  if (shipped_tables().empty()) GTEST_SKIP() << "db/tables is empty";
  for (const ShippedTable& table : shipped_tables()) {
    const auto devices = parse_winner_table(table.text, table.name);
    ASSERT_TRUE(devices.ok()) << devices.status();
    EXPECT_FALSE(devices->empty()) << table.name;
    for (const DeviceWinners& device : *devices) {
      EXPECT_TRUE(same_family(devices->front().device)(device.device)) << table.name << " mixes families";
      const Chooser chooser(device);
      for (const Winner& row : device.winners) {
        EXPECT_EQ(row.source, kOwnTuner) << "the runtime takes no other tuner's rows from " << table.name;
        EXPECT_TRUE(chooser.choose(parse_problem(row.problem).value()).ok())
            << table.name << " " << row.problem;
      }
    }
  }
}

// A row that has gone stale, or that no kernel takes any more, must be tuned again or dropped.
TEST(ShippedTables, CpuRowsAreCurrentAndRun) {
  for (const ShippedTable& table : shipped_tables()) {
    const auto devices = parse_winner_table(table.text, table.name, [](const Device& d) {
                           return d.backend == "cpu";
                         }).value();
    for (const auto& [device, rows] : devices) {
      const auto engine = open_engine("cpu", {.threads = 2, .isa = device.family}).value();
      for (const Winner& row : rows) {
        const Problem problem = parse_problem(row.problem).value();
        EXPECT_EQ(row.version, engine->version(row.strategy())) << table.name << " " << row.problem;
        // Within a family, only the kernels for narrower types depend on the processor.
        const bool same_kernels = engine->device() == device ||
                                  (engine->device().family == device.family && size_of(problem.b_type) >= 4);
        if (!same_kernels) continue;
        EXPECT_EQ(engine->plan(problem, dense_strides(problem), parse_config(row.config).value()).status(),
                  absl::OkStatus())
            << table.name << " " << row.problem;
      }
    }
  }
}

TEST(DeviceId, NamesABackEndAndAnIndex) {
  EXPECT_EQ(to_string(parse_device_id(" CUDA ").value()), "cuda:0");
  EXPECT_EQ(to_string(parse_device_id("opencl:2").value()), "opencl:2");
  EXPECT_EQ(to_string(local_devices().found.at(0).id), "cpu");
  for (const char* text : {"", "gpu", "cuda:", "cuda:-1", "cuda:one", "Mali-G72"}) {
    EXPECT_FALSE(parse_device_id(text).ok()) << text;
  }
}

}  // namespace
}  // namespace gd
