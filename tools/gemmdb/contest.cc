#include "contest.h"

#include <iostream>
#include <map>
#include <optional>

#include "absl/strings/str_format.h"
#include "core/status.h"
#include "report/text_table.h"

namespace gd {
namespace {

// It only caps the rounds of the final.
constexpr double kBudgetMs = 10000;

using Row = MeasurementBatch::Row;

std::vector<const Row*> winners_of(const MeasurementBatch& batch) {
  std::map<std::string_view, const Row*> by_problem;
  for (const Row& row : batch.rows()) {
    const Row*& best = by_problem[row.problem];
    if (best == nullptr || row.time_ms < best->time_ms) best = &row;
  }
  std::vector<const Row*> winners;
  winners.reserve(by_problem.size());
  for (const auto& [problem, row] : by_problem) winners.push_back(row);
  return winners;
}

Json verdict_on(const std::string& problem) {
  return {{"problem", problem},
          {"imported_ms", nullptr},
          {"default_ms", nullptr},
          {"kept", nullptr},
          {"already_timed", false}};
}

// Null unless the problem has a current winner of our own, which `theirs` has met or cannot meet.
absl::StatusOr<Json> earlier_verdict(const Engine& engine, const Database& database, const Problem& problem,
                                     const Config& theirs) {
  std::optional<Measurement> winner;
  std::optional<Measurement> imported;
  const auto note = [&](const Measurement& run) {
    if (run.source != kOwnTuner) return;
    if (run.chosen && (!winner || run.measured_at >= winner->measured_at)) winner = run;
    if (run.config == theirs && (!imported || run.measured_at >= imported->measured_at)) imported = run;
  };
  GD_RETURN_IF_ERROR(database.for_each_measurement({engine.device(), problem}, note).status());
  GD_ASSIGN_OR_RETURN(const std::vector<Failure> failures, database.failures(engine.device(), problem));

  const auto is_current = [&](const Measurement& run) {
    return run.version == engine.version(run.config.strategy);
  };
  const bool met = imported && is_current(*imported);
  const bool cannot_run = !engine.check(problem, dense_strides(problem), theirs).ok() ||
                          std::ranges::count(failures, to_string(theirs), &Failure::config) > 0;
  if (!winner || !is_current(*winner) || !(met || cannot_run)) return Json();

  Json verdict = verdict_on(to_string(problem));
  if (met) verdict["imported_ms"] = imported->time_ms;
  if (winner->default_ms > 0) verdict["default_ms"] = winner->default_ms;
  verdict["kept"] = config_json(winner->config);
  verdict["already_timed"] = true;
  std::cerr << printable("  already timed: kept " + to_string(winner->config)) << '\n';
  return verdict;
}

absl::StatusOr<Json> hold_contest(Tuner& tuner, const Problem& problem, const Config& theirs) {
  Json verdict = verdict_on(to_string(problem));
  const absl::StatusOr<SearchResult> result =
      tuner.search(problem, {.budget_ms = kBudgetMs, .incumbents = {theirs}, .explores = false});
  if (!result.ok()) {
    std::cerr << printable(absl::StrFormat("  not timed: %s", result.status().message())) << '\n';
    return verdict;
  }
  GD_RETURN_IF_ERROR(tuner.commit(*result));

  const Config& winner = result->measurements[result->winner].config;
  const auto timed = std::ranges::find(result->measurements, theirs, &Measurement::config);
  const bool ran = timed != result->measurements.end();
  if (ran) verdict["imported_ms"] = timed->time_ms;
  if (result->default_ms > 0) verdict["default_ms"] = result->default_ms;
  verdict["kept"] = config_json(winner);
  std::cerr << absl::StrFormat("  imported %s, default %s ms: kept %s\n",
                               ran ? format_figure(timed->time_ms) + " ms" : "cannot run here",
                               format_figure(result->default_ms), to_string(winner));
  return verdict;
}

}  // namespace

absl::StatusOr<Json> hold_contests(const MeasurementBatch& imported, const DeviceId& id,
                                   const CommonOptions& common, Supervisor& supervisor) {
  GD_ASSIGN_OR_RETURN(const std::unique_ptr<Tuner> tuner, open_tuner(id, common, supervisor, {}));
  GD_ASSIGN_OR_RETURN(const Database database, common.open_for_reading());
  const std::vector<const Row*> winners = winners_of(imported);
  for (size_t i = supervisor.notes().size(); i < winners.size(); ++i) {
    std::cerr << absl::StrFormat("[%d/%d] %s\n", i + 1, winners.size(), winners[i]->problem);
    GD_ASSIGN_OR_RETURN(const Problem problem, parse_problem(winners[i]->problem));
    GD_ASSIGN_OR_RETURN(const Config theirs, parse_config(winners[i]->config));
    GD_ASSIGN_OR_RETURN(Json verdict, earlier_verdict(tuner->engine(), database, problem, theirs));
    if (verdict.is_null()) {
      GD_ASSIGN_OR_RETURN(verdict, hold_contest(*tuner, problem, theirs));
    }
    supervisor.keep(verdict.dump());
  }
  Json verdicts = Json::array();
  for (const std::string& note : supervisor.notes()) verdicts.push_back(Json::parse(note));
  return verdicts;
}

}  // namespace gd
