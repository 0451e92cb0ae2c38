#include "tune/result_log.h"

#include <filesystem>
#include <set>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "store/csv.h"

namespace gd {
namespace {

std::vector<std::string> parameter_names(const Engine& engine, const Workload& workload) {
  std::set<std::string> names;
  for (const WorkloadItem& item : workload) {
    const Strides strides = dense_strides(item.problem);
    if (!engine.default_config(item.problem, strides).ok()) continue;
    for (const Strategy& strategy : engine.strategies(item.problem, strides)) {
      for (const Parameter& parameter : strategy.parameters) names.insert(parameter.name);
    }
    for (const Config& config : engine.candidates(item.problem, strides)) {
      for (const auto& [name, value] : config.params) names.insert(name);
    }
  }
  return {names.begin(), names.end()};
}

std::string rows_of(const std::string& path, const std::vector<Problem>& problems) {
  std::string rows;
  if (std::error_code ignored; problems.empty() || !std::filesystem::is_regular_file(path, ignored))
    return rows;
  std::set<std::string> wanted;
  for (const Problem& problem : problems) wanted.insert('"' + to_string(problem));
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (wanted.contains(line.substr(0, line.find('"', 1)))) absl::StrAppend(&rows, line, "\n");
  }
  return rows;
}

}  // namespace

absl::StatusOr<ResultLog> ResultLog::open(const std::string& path, const Engine& engine,
                                          const Workload& workload, const std::vector<Problem>& finished) {
  ResultLog log;
  log.path_ = path;
  log.parameters_ = parameter_names(engine, workload);
  std::vector<std::string> header = {"problem", "strategy"};
  header.insert(header.end(), log.parameters_.begin(), log.parameters_.end());
  header.insert(header.end(), {"time_ms", "gflops", "failure"});
  const std::string kept = rows_of(path, finished);
  log.file_.open(path);
  log.write(format_csv_row(header) + kept);
  GD_RETURN_IF_ERROR(log.status_);
  return log;
}

void ResultLog::add(const Problem& problem, const Config& config, const absl::StatusOr<double>& ms) {
  std::vector<std::string> cells = {to_string(problem), config.strategy};
  for (const std::string& name : parameters_)
    cells.push_back(config.params.contains(name) ? absl::StrCat(config.get(name)) : "");
  const std::string failure(ms.status().message());
  // A compiler's log runs on for many lines.
  cells.insert(cells.end(),
               {ms.ok() ? absl::StrCat(*ms) : "", ms.ok() ? absl::StrCat(gflops(problem, *ms)) : "",
                failure.substr(0, failure.find('\n'))});
  write(format_csv_row(cells));
}

void ResultLog::write(const std::string& text) {
  if (!(file_ << text << std::flush)) status_.Update(absl::ErrnoToStatus(errno, path_));
}

}  // namespace gd
