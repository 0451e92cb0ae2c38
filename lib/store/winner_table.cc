#include "store/winner_table.h"

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/problem.h"
#include "core/status.h"
#include "store/csv.h"
#include "store/samples.h"

namespace gd {
namespace {

enum Column : uint8_t {
  kBackend,
  kDevice,
  kFamily,
  kFeatures,
  kProblem,
  kThreads,
  kSource,
  kConfig,
  kTime,
  kDefaultTime,
  kCold,
  kVersion,
  kMeasuredAt,
  kColumns
};

constexpr std::array<std::string_view, kColumns> kNames = {
    "backend", "device",  "family",     "features", "problem", "threads",    "source",
    "config",  "time_ms", "default_ms", "cold",     "version", "measured_at"};

using Cells = std::array<std::string, kColumns>;

bool parse_cell(const std::string& text, double& out) {
  out = parse_decimal(text).value_or(-1);
  return out >= 0;
}
bool parse_cell(const std::string& text, bool& out) { return absl::SimpleAtob(text, &out); }
bool parse_cell(const std::string& text, std::integral auto& out) {
  return absl::SimpleAtoi(text, &out) && out >= 0;
}

class TableReader {
 public:
  explicit TableReader(const DeviceFilter& wanted) : wanted_(wanted) {}

  absl::Status read(const CsvRow& row) {
    if (!has_header_) return read_header(row);
    const auto text = [&](Column column) { return std::string(row.cell(columns_[column])); };
    const Device device{absl::AsciiStrToLower(text(kBackend)), text(kDevice), text(kFamily), text(kFeatures)};
    if (wanted_ && !wanted_(device)) return absl::OkStatus();

    GD_ASSIGN_OR_RETURN(const Problem problem, parse_problem(text(kProblem)));
    Winner winner{.problem = to_string(problem),
                  .source = absl::AsciiStrToLower(text(kSource)),
                  .config = text(kConfig),
                  .version = text(kVersion)};
    absl::Status status;
    const auto number = [&](Column column, auto& out) {
      if (parse_cell(text(column), out)) return;
      status.Update(absl::InvalidArgumentError(
          absl::StrFormat("'%s' is not a value for %s", text(column), kNames[column])));
    };
    number(kThreads, winner.threads);
    number(kTime, winner.time_ms);
    number(kDefaultTime, winner.default_ms);
    number(kCold, winner.cold);
    number(kMeasuredAt, winner.measured_at);
    GD_RETURN_IF_ERROR(status);
    if (winner.time_ms == 0) return absl::InvalidArgumentError("a time_ms of 0 is impossible");

    auto group = std::ranges::find(devices_, device, &DeviceWinners::device);
    if (group == devices_.end()) group = devices_.insert(group, {device});
    group->winners.push_back(std::move(winner));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<DeviceWinners>> finish(std::string_view name) {
    if (!has_header_) {
      return absl::InvalidArgumentError(
          absl::StrFormat("%s: no header with the columns problem and config", name));
    }
    for (DeviceWinners& device : devices_) device.sort();
    return std::move(devices_);
  }

 private:
  absl::Status read_header(const CsvRow& row) {
    has_header_ = row.find({kNames[kProblem]}) && row.find({kNames[kConfig]});
    if (!has_header_) return absl::OkStatus();  // a title
    for (size_t column = 0; column < kColumns; ++column) {
      columns_[column] = row.find({kNames[column]});
      if (!columns_[column])
        return absl::InvalidArgumentError(absl::StrFormat("no column %s", kNames[column]));
    }
    return absl::OkStatus();
  }

  const DeviceFilter& wanted_;
  bool has_header_ = false;
  std::array<std::optional<size_t>, kColumns> columns_;
  std::vector<DeviceWinners> devices_;
};

}  // namespace

std::string format_winner_table(std::span<const DeviceWinners> devices) {
  Cells header;
  std::ranges::copy(kNames, header.begin());
  std::string text = format_csv_row(header);
  for (const auto& [device, winners] : devices) {
    for (const Winner& w : winners) {
      text += format_csv_row(Cells{device.backend, device.name, device.family, device.features, w.problem,
                                   absl::StrCat(w.threads), w.source, w.config, format_exact(w.time_ms),
                                   format_exact(w.default_ms), w.cold ? "1" : "0", w.version,
                                   absl::StrCat(w.measured_at)});
    }
  }
  return text;
}

absl::StatusOr<std::vector<DeviceWinners>> parse_winner_table(std::string_view text, std::string_view name,
                                                              const DeviceFilter& wanted) {
  TableReader reader(wanted);
  GD_RETURN_IF_ERROR(read_csv(text, name, [&](const CsvRow& row) { return reader.read(row); }));
  return reader.finish(name);
}

}  // namespace gd
