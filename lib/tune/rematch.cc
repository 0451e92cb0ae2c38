#include "tune/rematch.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "tune/trial.h"

namespace gd {

absl::StatusOr<std::vector<absl::StatusOr<std::vector<double>>>> rematch(const Engine& engine,
                                                                         const Problem& problem,
                                                                         std::span<const Config> configs,
                                                                         bool cold, double budget_ms) {
  const Elapsed elapsed;
  const Strides strides = dense_strides(problem);
  GD_ASSIGN_OR_RETURN(const std::unique_ptr<Trial> trial, Trial::for_tuning(engine, problem, cold));

  std::vector<std::unique_ptr<Plan>> plans;
  std::vector<Stopwatch> stopwatches;
  const auto enter = [&](const Config& config) -> absl::StatusOr<size_t> {
    GD_ASSIGN_OR_RETURN(plans.emplace_back(), engine.plan(problem, strides, config));
    GD_RETURN_IF_ERROR(trial->check(*plans.back()));
    GD_ASSIGN_OR_RETURN(Timer timer, trial->timer(*plans.back(), {},
                                                  absl::StrCat(to_string(problem), " ", to_string(config))));
    stopwatches.push_back(std::move(timer.read));
    return stopwatches.size() - 1;
  };
  std::vector<absl::StatusOr<size_t>> lanes;  // among the stopwatches
  for (const Config& config : configs) {
    const size_t first = std::ranges::find(configs, config) - configs.begin();
    lanes.push_back(first < lanes.size() ? lanes[first] : enter(config));
  }

  GD_ASSIGN_OR_RETURN(const auto samples,
                      race(stopwatches, {.least = 5, .most = 101, .budget_ms = budget_ms - elapsed.ms()}));
  std::vector<absl::StatusOr<std::vector<double>>> results;
  for (const absl::StatusOr<size_t>& lane : lanes) {
    if (lane.ok()) {
      results.emplace_back(samples[*lane]);
    } else {
      results.emplace_back(lane.status());
    }
  }
  return results;
}

double relative_speed(std::span<const double> ms, std::span<const double> other_ms) {
  std::vector<double> ratios(ms.size());
  std::ranges::transform(other_ms, ms, ratios.begin(), std::divides());
  return median(std::move(ratios));
}

}  // namespace gd
