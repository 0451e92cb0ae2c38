#include "summary_options.h"

#include <iostream>

#include "core/status.h"
#include "device_option.h"
#include "report/text_table.h"

namespace gd {

std::vector<Option> SummaryOptions::options() {
  return {
      {"--device", "Only this device", &device, "NAME"},
      {"--tolerance", "Keep the runs less than this far behind their strategy's best", &tolerance_ms, "MS"}};
}

absl::StatusOr<Summary> SummaryOptions::summarize(const CommonOptions& common) const {
  if (!(tolerance_ms >= 0)) return usage_error("--tolerance must be 0 or more milliseconds");
  GD_ASSIGN_OR_RETURN(const Database database, common.open_for_reading());
  GD_ASSIGN_OR_RETURN(const DeviceFilter wanted, device_filter(device, database));
  GD_ASSIGN_OR_RETURN(Summary summary, gd::summarize(database, wanted, tolerance_ms));
  if (summary.unreadable_rows > 0) {
    std::cerr << "left out " << count_of(summary.unreadable_rows, "measurement")
              << " that this release cannot read\n";
  }
  return summary;
}

}  // namespace gd
