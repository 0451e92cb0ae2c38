#include "formats/format.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "core/status.h"
#include "store/csv.h"
#include "store/whole_number.h"

namespace gd {
namespace {

bool has_columns(const CsvRow& row, std::initializer_list<std::string_view> columns) {
  return std::ranges::all_of(columns, [&](std::string_view name) { return row.find({name}).has_value(); });
}

}  // namespace

absl::Status check_name(std::string_view what, std::string_view name) {
  if (name.size() <= kMaxNameBytes) return absl::OkStatus();
  return absl::OutOfRangeError(
      absl::StrFormat("%s is longer than the limit of %d bytes", what, kMaxNameBytes));
}

std::string as_name(std::string_view text) {
  std::string name(text.empty() ? "_" : text);
  std::ranges::replace_if(
      name, [](char c) { return !is_name_character(c); }, '_');
  return name;
}

void set_parameter(Config& config, std::string_view name, const std::string& value) {
  const std::string whole = without_point_zero(value);
  if (int64_t number = 0; absl::SimpleAtoi(whole, &number)) {
    config.params[as_name(name)] = number;
  } else {
    config.params[as_name(name) + "_" + as_name(value)] = 1;
  }
}

absl::StatusOr<double> parse_time(std::string_view cell) {
  if (const double time = parse_decimal(cell).value_or(0); time > 0) return time;
  return absl::InvalidArgumentError(absl::StrFormat("\"%s\" is not a positive time", cell));
}

bool has_csv_header(std::string_view content, std::initializer_list<std::string_view> columns) {
  constexpr size_t kHeadBytes = 4096;
  bool found = false;
  read_csv(content.substr(0, kHeadBytes), "", [&](const CsvRow& row) {
    found = found || has_columns(row, columns);
    return absl::OkStatus();
  }).IgnoreError();
  return found;
}

absl::Status read_csv_table(
    const ResultFile& file, std::initializer_list<std::string_view> columns,
    const std::function<absl::Status(const CsvRow& header, const CsvRow& row)>& visit) {
  std::optional<CsvRow> header;
  return read_csv(file.content, "line", [&](const CsvRow& row) {
    if (has_columns(row, columns)) {
      if (row.cells.size() > kMaxParameters)
        return absl::OutOfRangeError(absl::StrFormat("more than %d columns", kMaxParameters));
      for (const std::string& name : row.cells) GD_RETURN_IF_ERROR(check_name("a column's name", name));
      header = row;
    } else if (absl::Status status = header ? visit(*header, row) : absl::OkStatus(); !status.ok()) {
      if (absl::IsFailedPrecondition(status)) return status;
      file.skip(absl::StrFormat("line %d: %s", row.line, status.message()));
    }
    return absl::OkStatus();
  });
}

}  // namespace gd
