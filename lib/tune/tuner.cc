#include "tune/tuner.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "tune/hints.h"
#include "tune/trial.h"

namespace gd {
namespace {

// A supervisor's task is a problem and a config.
constexpr char kBetween = '|';

}  // namespace

Failure failure_of(const Supervisor::Casualty& casualty) {
  const std::pair<std::string, std::string> task = absl::StrSplit(casualty.task, kBetween);
  return {task.first, task.second, casualty.reason, /*deadly=*/true};
}

absl::StatusOr<std::unique_ptr<Tuner>> Tuner::create(std::unique_ptr<Engine> engine,
                                                     std::vector<Database> databases,
                                                     const Supervisor& supervisor,
                                                     const TunerOptions& options) {
  if (!supervisor.casualties().empty())
    GD_RETURN_IF_ERROR(
        databases[0].commit_failures(engine->device(), {failure_of(supervisor.casualties().back())}));
  std::vector<DeviceWinners> stored;
  for (const Database& database : databases) {
    GD_ASSIGN_OR_RETURN(std::vector<DeviceWinners> winners, database.winners(same_family(engine->device())));
    std::ranges::move(winners, std::back_inserter(stored));
  }
  return std::unique_ptr<Tuner>(
      new Tuner(std::move(engine), std::move(databases), std::move(stored), supervisor, options));
}

absl::StatusOr<std::map<std::string, std::string>> Tuner::deadly_configs(const Problem& problem) const {
  std::vector<Failure> failures;
  for (size_t i = 0; i < databases_.size() && !options_.retry; ++i) {
    GD_ASSIGN_OR_RETURN(const std::vector<Failure> stored,
                        databases_[i].failures(engine_->device(), problem));
    failures.insert(failures.end(), stored.begin(), stored.end());
  }
  for (const Supervisor::Casualty& casualty : supervisor_.casualties())
    failures.push_back(failure_of(casualty));
  std::map<std::string, std::string> reasons;
  for (const Failure& failure : failures) {
    if (failure.deadly && failure.problem == to_string(problem)) reasons[failure.config] = failure.reason;
  }
  return reasons;
}

void Tuner::begin_task(const Problem& problem, const Config& config) const {
  // Time for a slow compiler, and for a cost model that is far out.
  const double limit_ms = options_.timeout_ms > 0
                              ? options_.timeout_ms
                              : 60e3 + 200 * engine_->estimate_ms(problem, dense_strides(problem), config);
  supervisor_.begin(to_string(problem) + kBetween + to_string(config), limit_ms);
}

absl::StatusOr<SearchResult> Tuner::search(const Problem& problem, SearchOptions options) {
  const std::string key = to_string(problem);
  // What the runtime would run today must be in the running, or tuning could make it slower.
  GD_ASSIGN_OR_RETURN(const Choice current, chooser_.choose(problem));
  options.incumbents.push_back(current.config);
  for (const auto& [row, reason] : current.passed_over) {
    // Other tuners' winners for this problem, and ours that have gone stale.
    const bool contends =
        row->source != kOwnTuner || (options.explores && row->threads == engine_->threads());
    const absl::StatusOr<Config> config = parse_config(row->config);
    if (row->problem == key && contends && config.ok()) options.incumbents.push_back(*config);
  }
  if (options_.retry) GD_RETURN_IF_ERROR(databases_[0].forget_failures(engine_->device(), problem));
  if (options.explores) {
    GD_ASSIGN_OR_RETURN(const std::vector<Config> hints,
                        imported_hints(*engine_, databases_.back(), problem));
    options.incumbents.insert(options.incumbents.end(), hints.begin(), hints.end());
  }
  GD_ASSIGN_OR_RETURN(options.barred, deadly_configs(problem));

  options.announce = [&](const Config& config) { begin_task(problem, config); };
  options.observe = [this, observe = std::move(options.observe)](Stage stage, const Config& config,
                                                                 const absl::StatusOr<double>& ms) {
    if (!ms.ok() && !answers(*engine_)) supervisor_.abandon(std::string(ms.status().message()));
    supervisor_.rest();  // what follows, such as a wait for a quiet machine, is not this config's doing
    if (observe) observe(stage, config, ms);
  };
  const absl::Cleanup rest = [&] { supervisor_.rest(); };
  return gd::search(*engine_, problem, options);
}

absl::Status Tuner::commit(const SearchResult& result) {
  if (!result.failures.empty())
    GD_RETURN_IF_ERROR(databases_[0].commit_failures(engine_->device(), result.failures));
  return databases_[0].commit_tuning(result.measurements, result.winner, result.default_ms);
}

absl::StatusOr<SearchResult> Tuner::committed(const Problem& problem) const {
  SearchResult result;
  std::vector<Measurement>& runs = result.measurements;
  // The measurements of one search share their date.
  const auto keep_latest = [&](Measurement run) {
    if (run.source != kOwnTuner || run.threads != engine_->threads()) return;
    if (!runs.empty() && run.measured_at > runs[0].measured_at) runs.clear();
    if (runs.empty() || run.measured_at == runs[0].measured_at) runs.push_back(std::move(run));
  };
  GD_RETURN_IF_ERROR(databases_[0].for_each_measurement({engine_->device(), problem}, keep_latest).status());
  const auto winner = std::ranges::find(runs, true, &Measurement::chosen);
  if (winner == runs.end()) return absl::NotFoundError("it was never tuned");
  result.winner = winner - runs.begin();
  result.default_ms = winner->default_ms;
  GD_ASSIGN_OR_RETURN(result.failures, databases_[0].failures(engine_->device(), problem));
  return result;
}

absl::StatusOr<double> Tuner::time_current(const Problem& problem, bool cold) const {
  GD_ASSIGN_OR_RETURN(const Choice current, chooser_.choose(problem));
  GD_ASSIGN_OR_RETURN(const auto barred, deadly_configs(problem));
  if (const auto found = barred.find(to_string(current.config)); found != barred.end())
    return absl::AbortedError(found->second);
  GD_ASSIGN_OR_RETURN(const std::unique_ptr<Trial> trial, Trial::for_tuning(*engine_, problem, cold));

  begin_task(problem, current.config);
  const absl::Cleanup rest = [&] { supervisor_.rest(); };
  GD_ASSIGN_OR_RETURN(const std::unique_ptr<Plan> plan,
                      engine_->plan(problem, trial->strides(), current.config));
  const absl::StatusOr<Timer> timer = trial->timer(*plan, {}, to_string(problem));
  if (timer.ok()) return timer->first_ms;
  if (!answers(*engine_)) supervisor_.abandon(std::string(timer.status().message()));
  return timer.status();
}

absl::StatusOr<Tuner::Stale> Tuner::stale(const Journal& journal) const {
  GD_ASSIGN_OR_RETURN(
      const std::vector<DeviceWinners> devices,
      databases_.back().winners([&](const Device& each) { return each == engine_->device(); }));
  Stale stale;
  for (const DeviceWinners& device : devices) {
    for (const Winner& row : device.winners) {
      const absl::StatusOr<Problem> problem = parse_problem(row.problem);
      if (row.source != kOwnTuner || !problem.ok()) continue;
      const bool is_stale = row.version != engine_->version(row.strategy());
      if (row.threads != engine_->threads()) {
        stale.at_other_threads += is_stale ? 1 : 0;
      } else if (is_stale || journal.tuned().contains(row.problem)) {
        stale.problems.push_back({.problem = *problem, .cold = row.cold});
      }
    }
  }
  return stale;
}

}  // namespace gd
