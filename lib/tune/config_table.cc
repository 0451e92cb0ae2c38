#include "tune/config_table.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "store/whole_number.h"

namespace gd {

ConfigColumns::ConfigColumns(const CsvRow& header) : strategy_(header.find({"strategy"})) {
  for (size_t i = 0; i < header.cells.size(); ++i) {
    const CsvRow alone{.cells = {header.cells[i]}};
    if (!alone.find({"", "strategy", "problem", "time_ms", "time", "gflops", "failure"}))
      parameters_.emplace_back(absl::AsciiStrToLower(header.cells[i]), i);
  }
}

absl::StatusOr<Config> ConfigColumns::read(const CsvRow& row, const std::string& strategy) const {
  Config config{row.cell(strategy_).empty() ? strategy : std::string(row.cell(strategy_))};
  for (const auto& [name, column] : parameters_) {
    const std::string cell(row.cell(column));
    if (!cell.empty() && !absl::SimpleAtoi(without_point_zero(cell), &config.params[name]))
      return absl::InvalidArgumentError(absl::StrCat(name, " is \"", cell, "\", not a whole number"));
  }
  return config;
}

}  // namespace gd
