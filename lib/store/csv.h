// CSV as people and spreadsheets save it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace gd {

struct CsvRow {
  int64_t line = 0;                // from 1
  std::vector<std::string> cells;  // unquoted and trimmed, without empty ones at the end; never none

  // Empty where the row or the header has no such column.
  std::string_view cell(std::optional<size_t> column) const;
  // For a header: the column with one of these names, whatever its letter case, spaces and underscores.
  std::optional<size_t> find(std::initializer_list<std::string_view> names) const;
};

// Visits each row that is neither empty nor a `#` comment. Takes a byte-order mark, any line ending, and
// commas, semicolons, tabs or bars. A title above the header comes as a row, for the caller to pass over.
// Stops at the first error, its own or the visitor's, and puts "NAME:LINE: " before it.
absl::Status read_csv(std::string_view text, std::string_view name,
                      const std::function<absl::Status(const CsvRow&)>& visit);

// A finite number. Where a spreadsheet separates cells by semicolons, its numbers have decimal commas.
std::optional<double> parse_decimal(std::string_view cell);

// One line. Text that a spreadsheet would run as a formula gets an apostrophe, which read_csv takes off.
std::string format_csv_row(std::span<const std::string> cells);

}  // namespace gd
