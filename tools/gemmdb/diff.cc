// gemmdb diff: how the winners of two databases or tables differ.

#include <iostream>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "command.h"
#include "core/status.h"
#include "device_option.h"
#include "json.h"
#include "report/difference.h"
#include "report/text_table.h"
#include "store/file.h"
#include "store/location.h"
#include "store/winner_table.h"

namespace gd {
namespace {

constexpr size_t kMaxTableBytes = 1 << 30;

// A name that ends in .csv is a table, and any other a database.
absl::StatusOr<std::vector<DeviceWinners>> read_winners(const std::string& path) {
  if (absl::EndsWithIgnoreCase(path, ".csv")) {
    GD_ASSIGN_OR_RETURN(const std::string text, read_file(path, kMaxTableBytes));
    return parse_winner_table(text, path);
  }
  GD_ASSIGN_OR_RETURN(const Database database, open_database(path, Database::Access::kRecover));
  return database.winners();
}

Json to_json(const Differences& differences) {
  const auto side = [](const Winner* w) {
    if (w == nullptr) return Json();
    return Json{{"config", w->config}, {"time_ms", w->time_ms}, {"cold", w->cold}, {"version", w->version}};
  };
  Json rows = Json::array();
  for (const Difference& row : differences.rows) {
    rows.push_back({{"change", to_string(row.change)},
                    {"device", row.device->name},
                    {"backend", row.device->backend},
                    {"problem", row.either().problem},
                    {"threads", row.either().threads},
                    {"tuner", row.either().source},
                    {"time_ratio", positive_or_null(row.time_ratio())},
                    {"before", side(row.before)},
                    {"after", side(row.after)}});
  }
  return {{"differences", std::move(rows)}, {"same", differences.same}};
}

void print_text(const Differences& differences) {
  const auto ms = [](const Winner* w) { return w == nullptr ? "-" : format_figure(w->time_ms); };
  std::map<std::string, TextTable> tables;  // by title
  std::map<Change, int64_t> counts;
  for (const Difference& row : differences.rows) {
    ++counts[row.change];
    const Winner& winner = row.either();
    std::string title = describe(*row.device);
    if (!row.device->features.empty()) title += ", " + row.device->features;
    if (winner.threads > 0) title += ", " + count_of(winner.threads, "thread");
    if (winner.source != kOwnTuner) title += ", imported from " + winner.source;
    tables.try_emplace(title, TextTable({"change", "problem", ">A ms", ">B ms", ">time", "config"}))
        .first->second.add(
            {to_string(row.change), winner.problem, ms(row.before), ms(row.after),
             row.time_ratio() > 0 ? absl::StrFormat("%+.1f%%", 100 * (row.time_ratio() - 1)) : "-",
             row.details()});
  }
  for (const auto& [title, table] : tables) std::cout << printable(title) << '\n' << table.str("  ") << '\n';
  for (const auto& [change, count] : counts) absl::PrintF("%d %s, ", count, to_string(change));
  absl::PrintF("%d the same.\n", differences.same);
}

class DiffCommand : public Command {
 public:
  Usage usage() override {
    return {"diff",
            "Show which winners changed between two files, and which got slower",
            {{.name = "A",
              .help = "The earlier database, or table of winners (*.csv)",
              .target = &before_,
              .required = true},
             {"B", "The later one; else the database", &after_},
             {"--percent", "Times this close are the same", &percent_, "P"},
             {"--check", "Exit with 1 if a winner got slower or was removed", &check_}}};
  }

  absl::Status run(const CommonOptions& common) override {
    if (!(percent_ >= 0)) return usage_error("--percent must not be negative");
    GD_ASSIGN_OR_RETURN(const std::vector<DeviceWinners> before, read_winners(before_));
    GD_ASSIGN_OR_RETURN(const std::vector<DeviceWinners> after,
                        read_winners(after_.empty() ? locate_database(common.db).path : after_));
    const Differences differences = compare_winners(before, after, percent_ / 100);
    if (common.json) {
      print_json(to_json(differences));
    } else {
      print_text(differences);
    }
    const int64_t worse = std::ranges::count_if(differences.rows, [](const Difference& row) {
      return row.change == Change::kSlower || row.change == Change::kRemoved;
    });
    if (!check_ || worse == 0) return absl::OkStatus();
    return absl::AbortedError("slower or removed: " + count_of(worse, "winner"));
  }

 private:
  std::string before_;
  std::string after_;
  double percent_ = 5;
  bool check_ = false;
};

}  // namespace

std::unique_ptr<Command> make_diff_command() { return std::make_unique<DiffCommand>(); }

}  // namespace gd
