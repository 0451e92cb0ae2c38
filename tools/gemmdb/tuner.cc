#include "tuner.h"

#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "report/text_table.h"
#include "tune/hints.h"
#include "tune/trial.h"

namespace gd {
namespace {

// A supervisor's task is a problem and a config.
constexpr char kBetween = '|';

Failure failure_of(const Supervisor::Casualty& casualty) {
  const std::pair<std::string, std::string> task = absl::StrSplit(casualty.task, kBetween);
  return {task.first, task.second, casualty.reason, /*deadly=*/true};
}

}  // namespace

absl::StatusOr<Supervisor> supervise(const DeviceId& id) {
  return id.backend == "cpu" ? Supervisor() : Supervisor::start();
}

absl::StatusOr<std::unique_ptr<Tuner>> Tuner::open(const DeviceId& id, const CommonOptions& common,
                                                   const Supervisor& supervisor,
                                                   const TunerOptions& options) {
  GD_ASSIGN_OR_RETURN(auto engine, open_engine(id, {.threads = options.threads, .save_programs = false}));
  GD_ASSIGN_OR_RETURN(Database database, common.open_for_writing());
  if (!supervisor.casualties().empty()) {
    const Failure failure = failure_of(supervisor.casualties().back());
    std::cerr << printable(absl::StrCat("  ", failure.config, " ", failure.reason, "; going on without it"))
              << '\n';
    GD_RETURN_IF_ERROR(database.commit_failures(engine->device(), {failure}));
  }
  GD_ASSIGN_OR_RETURN(auto stored, database.winners(same_family(engine->device())));
  return std::unique_ptr<Tuner>(
      new Tuner(std::move(engine), std::move(database), std::move(stored), supervisor, options));
}

absl::StatusOr<std::map<std::string, std::string>> Tuner::deadly_configs(const Problem& problem) const {
  GD_ASSIGN_OR_RETURN(std::vector<Failure> failures, database_.failures(engine_->device(), problem));
  for (const Supervisor::Casualty& casualty : supervisor_.casualties())
    failures.push_back(failure_of(casualty));
  std::map<std::string, std::string> reasons;
  for (const Failure& failure : failures) {
    if (failure.deadly && failure.problem == to_string(problem)) reasons[failure.config] = failure.reason;
  }
  return reasons;
}

absl::StatusOr<SearchResult> Tuner::search(const Problem& problem, SearchOptions options) {
  const std::string key = to_string(problem);
  // What the runtime would run today must be in the running, or tuning could make it slower.
  GD_ASSIGN_OR_RETURN(const Choice current, chooser_.choose(problem));
  options.incumbents.push_back(current.config);
  for (const auto& [row, reason] : current.passed_over) {
    const absl::StatusOr<Config> config = parse_config(row->config);
    if (row->problem == key && row->source != kOwnTuner && config.ok()) options.incumbents.push_back(*config);
  }
  if (options_.retry) GD_RETURN_IF_ERROR(database_.forget_failures(engine_->device(), problem));
  if (options.explores) {
    GD_ASSIGN_OR_RETURN(const std::vector<Config> hints, imported_hints(*engine_, database_, problem));
    options.incumbents.insert(options.incumbents.end(), hints.begin(), hints.end());
  }
  GD_ASSIGN_OR_RETURN(options.barred, deadly_configs(problem));

  // Time for a slow compiler, and for a cost model that is far out.
  const auto limit_ms = [&](const Config& config) {
    return options_.timeout_ms > 0
               ? options_.timeout_ms
               : 60e3 + 200 * engine_->estimate_ms(problem, dense_strides(problem), config);
  };
  options.announce = [&](const Config& config) {
    supervisor_.begin(key + kBetween + to_string(config), limit_ms(config));
  };
  options.observe = [this, observe = std::move(options.observe)](Stage stage, const Config& config,
                                                                 const absl::StatusOr<double>& ms) {
    if (!ms.ok() && !answers(*engine_)) supervisor_.abandon(std::string(ms.status().message()));
    if (observe) observe(stage, config, ms);
  };
  absl::StatusOr<SearchResult> result = gd::search(*engine_, problem, options);
  supervisor_.rest();
  return result;
}

absl::Status Tuner::commit(const SearchResult& result) {
  if (!result.failures.empty())
    GD_RETURN_IF_ERROR(database_.commit_failures(engine_->device(), result.failures));
  return database_.commit_tuning(result.measurements, result.winner, result.default_ms);
}

}  // namespace gd
