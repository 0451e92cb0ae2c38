#include "contest.h"

#include <iostream>
#include <map>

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

absl::StatusOr<Json> hold_contest(Tuner& tuner, const Row& row) {
  GD_ASSIGN_OR_RETURN(const Problem problem, parse_problem(row.problem));
  GD_ASSIGN_OR_RETURN(const Config theirs, parse_config(row.config));
  Json verdict = {
      {"problem", row.problem}, {"imported_ms", nullptr}, {"default_ms", nullptr}, {"kept", nullptr}};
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
  GD_ASSIGN_OR_RETURN(const std::unique_ptr<Tuner> tuner, Tuner::open(id, common, supervisor, {}));
  const std::vector<const Row*> winners = winners_of(imported);
  for (size_t i = supervisor.notes().size(); i < winners.size(); ++i) {
    std::cerr << absl::StrFormat("[%d/%d] %s\n", i + 1, winners.size(), winners[i]->problem);
    GD_ASSIGN_OR_RETURN(const Json verdict, hold_contest(*tuner, *winners[i]));
    supervisor.keep(verdict.dump());
  }
  Json verdicts = Json::array();
  for (const std::string& note : supervisor.notes()) verdicts.push_back(Json::parse(note));
  return verdicts;
}

}  // namespace gd
