#include "report/summary.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "core/status.h"
#include "store/samples.h"

namespace gd {
namespace {

double standard_deviation(const std::vector<Votes>& votes) {
  double mean = 0;
  for (const Votes& vote : votes) mean += vote.count;
  mean /= votes.size();
  double squares = 0;
  for (const Votes& vote : votes) squares += (vote.count - mean) * (vote.count - mean);
  return std::sqrt(squares / votes.size());
}

// Takes measurements problem by problem, and holds on to the leaders alone.
class CampaignBuilder {
 public:
  CampaignBuilder(CampaignSummary campaign, double tolerance_ms)
      : campaign_(std::move(campaign)), tolerance_ms_(tolerance_ms) {}

  void add(Measurement measurement, bool is_winner) {
    if (measurement.problem != problem_) close_problem();
    problem_ = measurement.problem;

    std::shared_ptr<const Config>& config = configs_[to_string(measurement.config)];
    if (!config) config = std::make_shared<const Config>(std::move(measurement.config));
    Run& run = runs_[config->strategy].emplace_back(Run{config, measurement.time_ms});
    for (const Phase& phase : measurement.phases) {
      (phase.name == "reshape" ? run.reshape_ms : run.kernel_ms) +=
          phase_time_ms(phase, measurement.statistic);
    }
    if (is_winner) winner_ = run;
  }

  CampaignSummary finish() {
    close_problem();
    for (const auto& [text, config] : configs_) {
      if (const int64_t count = votes_[config.get()])
        strategies_[config->strategy].votes.push_back({config, count});
    }
    for (auto& [name, strategy] : strategies_) {
      strategy.name = name;
      std::ranges::stable_sort(strategy.votes, std::greater(), &Votes::count);
      strategy.votes_stddev = standard_deviation(strategy.votes);
      campaign_.runs += strategy.runs;
      campaign_.strategies.push_back(std::move(strategy));
    }
    std::ranges::stable_sort(campaign_.problems, {}, [](const ProblemSummary& summary) {
      const Problem& p = summary.problem;
      return std::tie(p.m, p.n, p.k, p.batch);
    });
    return std::move(campaign_);
  }

 private:
  void close_problem() {
    if (runs_.empty()) return;
    ProblemSummary& summary = campaign_.problems.emplace_back(ProblemSummary{problem_});
    for (auto& [name, runs] : runs_) {
      strategies_[name].runs += runs.size();
      ++strategies_[name].problems;
      std::ranges::stable_sort(runs, {}, &Run::time_ms);
      for (const Run& run : runs) {
        if (&run != runs.data() && run.time_ms - runs[0].time_ms >= tolerance_ms_) break;
        summary.leaders.push_back(run);
        ++votes_[run.config.get()];
      }
    }
    summary.best = winner_.value_or(*std::ranges::min_element(summary.leaders, {}, &Run::time_ms));
    ++strategies_[summary.best.config->strategy].wins;
    runs_.clear();
    winner_.reset();
  }

  CampaignSummary campaign_;
  double tolerance_ms_;
  std::map<std::string, std::shared_ptr<const Config>> configs_;
  std::map<std::string, StrategySummary> strategies_;
  std::map<const Config*, int64_t> votes_;

  // The problem in hand.
  Problem problem_;
  std::map<std::string, std::vector<Run>> runs_;
  std::optional<Run> winner_;
};

}  // namespace

absl::StatusOr<Summary> summarize(const Database& database, const DeviceFilter& wanted, double tolerance_ms) {
  Summary summary;
  GD_ASSIGN_OR_RETURN(const std::vector<DeviceWinners> devices, database.winners(wanted));
  for (const DeviceWinners& device : devices) {
    std::map<std::pair<std::string, int>, CampaignBuilder> builders;
    const auto add = [&](Measurement m) {
      const bool is_winner = std::ranges::any_of(device.find(to_string(m.problem)),
                                                 [&](const Winner& w) { return w.came_from(m); });
      CampaignBuilder& builder =
          builders
              .try_emplace({m.source, m.threads}, CampaignSummary{m.device, m.source, m.threads},
                           tolerance_ms)
              .first->second;
      builder.add(std::move(m), is_winner);
    };
    GD_ASSIGN_OR_RETURN(const int64_t unreadable, database.for_each_measurement({device.device}, add));
    summary.unreadable_rows += unreadable;
    for (auto& [key, builder] : builders) summary.campaigns.push_back(builder.finish());
  }
  return summary;
}

}  // namespace gd
