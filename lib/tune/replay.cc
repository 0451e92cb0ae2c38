#include "tune/replay.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/adjacent.h"
#include "core/status.h"
#include "store/csv.h"
#include "tune/config_table.h"
#include "tune/explorer.h"

namespace gd {

absl::StatusOr<TimeTable> TimeTable::parse(std::string_view text, std::string_view name) {
  TimeTable table;
  table.best_ms_ = INFINITY;
  std::map<std::string, std::map<std::string, std::set<int64_t>>> values;  // by strategy and parameter
  std::optional<size_t> time_column, problem_column;
  std::optional<ConfigColumns> columns;
  std::optional<std::string> problem;
  GD_RETURN_IF_ERROR(read_csv(text, name, [&](const CsvRow& row) -> absl::Status {
    if (!columns) {
      time_column = row.find({"time_ms", "time"});
      problem_column = row.find({"problem"});
      if (time_column) columns.emplace(row);
      return absl::OkStatus();
    }
    if (!problem) problem = row.cell(problem_column);
    if (*problem != row.cell(problem_column))
      return absl::InvalidArgumentError("a table must be of one problem");
    GD_ASSIGN_OR_RETURN(const Config config, columns->read(row, "table"));
    double ms = INFINITY;
    const std::string time(row.cell(time_column));
    if (!time.empty() && !(absl::SimpleAtod(time, &ms) && ms > 0))
      return absl::InvalidArgumentError(absl::StrCat("\"", time, "\" is not a time"));
    table.times_[to_string(config)] = ms;
    for (const auto& [key, value] : config.params) values[config.strategy][key].insert(value);
    return absl::OkStatus();
  }));
  for (const auto& [config, ms] : table.times_) table.best_ms_ = std::min(table.best_ms_, ms);
  if (!std::isfinite(table.best_ms_) || values.empty())
    return absl::InvalidArgumentError(absl::StrCat(std::string(name), " holds no configs with a time_ms"));
  for (const auto& [strategy, parameters] : values) {
    std::vector<Parameter>& listed = table.strategies_.emplace_back(Strategy{strategy}).parameters;
    for (const auto& [key, each] : parameters) listed.push_back({key, {each.begin(), each.end()}});
  }
  return table;
}

std::vector<double> TimeTable::search(size_t evaluations, uint64_t seed) const {
  const auto estimate_ms = [&](const Config& config) {
    return times_.contains(to_string(config)) ? 1 : INFINITY;
  };
  const auto neighbours = [&](const Config& config) { return adjacent_configs(strategies_, config); };
  Explorer explorer({.strategies = strategies_, .estimate_ms = estimate_ms, .neighbours = neighbours}, seed);
  std::vector<double> progress = {INFINITY};
  while (progress.size() <= evaluations) {
    const std::optional<Config> config = explorer.propose();
    if (!config) break;
    const double ms = times_.at(to_string(*config));
    explorer.learn(*config, ms);
    progress.push_back(std::min(progress.back(), ms));
  }
  return progress;
}

std::vector<double> TimeTable::replay(std::span<const size_t> evaluations, int seeds) const {
  std::vector<double> shares(evaluations.size());
  for (int seed = 1; seed <= seeds; ++seed) {
    const std::vector<double> progress = search(*std::ranges::max_element(evaluations), seed);
    for (size_t i = 0; i < shares.size(); ++i)
      shares[i] += best_ms_ / progress[std::min(evaluations[i], progress.size() - 1)] / seeds;
  }
  return shares;
}

}  // namespace gd
