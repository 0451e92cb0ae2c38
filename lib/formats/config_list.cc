#include "formats/config_list.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "formats/arm_config.h"
#include "store/file.h"
#include "tune/config_table.h"
#include "tune/workload.h"

namespace gd {
namespace {

absl::StatusOr<Config> read_arm_row(const CsvRow& row, const std::string& strategy) {
  std::vector<std::string> layouts;
  for (const std::string name : {"Native", "ReshapedOnlyRHS", "Reshaped"}) {
    if (!strategy.empty() && !is_same_strategy(name, strategy)) continue;
    const std::span<const ArmField> fields = arm_fields(name);
    CsvRow header;
    for (const ArmField& field : fields) header.cells.emplace_back(field.name);
    // ARM's older releases lack the last flag.
    const size_t least = fields.size() - (fields.back().name == kArmImageFlag ? 1 : 0);
    if (row.cells.size() >= least && row.cells.size() <= fields.size())
      return ConfigColumns(header).read(row, name);
    layouts.push_back(absl::StrFormat("%s for %s", absl::StrJoin(header.cells, ","), name));
  }
  if (layouts.empty())
    return absl::InvalidArgumentError(strategy + " is not ARM's: name its parameters in a header");
  return absl::InvalidArgumentError(absl::StrFormat("%d values, but with no header a row is %s",
                                                    row.cells.size(), absl::StrJoin(layouts, "; or ")));
}

bool holds_a_number(const CsvRow& row) {
  return std::ranges::any_of(row.cells, [](const std::string& cell) {
    double value = 0;
    return absl::SimpleAtod(cell, &value);
  });
}

}  // namespace

absl::StatusOr<GridSpec> read_config_list(const std::string& path, const std::string& strategy) {
  GD_ASSIGN_OR_RETURN(const std::string text, read_file(path, kMaxWorkloadBytes));
  GridSpec grid;
  std::optional<ConfigColumns> columns;
  GD_RETURN_IF_ERROR(read_csv(text, path, [&](const CsvRow& row) -> absl::Status {
    if (grid.configs.empty() && !holds_a_number(row)) {  // a title, or the header
      const auto is_name = [](const std::string& cell) {
        return std::ranges::all_of(cell, is_name_character);
      };
      if (std::ranges::all_of(row.cells, is_name)) columns.emplace(row);
      return absl::OkStatus();
    }
    if (grid.configs.size() == kMaxGridConfigs)
      return absl::InvalidArgumentError(absl::StrFormat("more than %d configs", kMaxGridConfigs));
    GD_ASSIGN_OR_RETURN(grid.configs.emplace_back(),
                        columns ? columns->read(row, "") : read_arm_row(row, strategy));
    return absl::OkStatus();
  }));
  if (grid.configs.empty()) return absl::InvalidArgumentError(path + " holds no config");
  grid.completes = columns.has_value();  // the OpenCL back end fits the rest to each of ARM's configs
  return grid;
}

}  // namespace gd
