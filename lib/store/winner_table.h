// Winners as CSV, one row each: what `gemmdb export --format csv` writes and db/tables holds.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "store/winner.h"

namespace gd {

std::string format_winner_table(std::span<const DeviceWinners> devices);

// Rows of unwanted devices are passed over unchecked. An error begins with `name` and the line.
absl::StatusOr<std::vector<DeviceWinners>> parse_winner_table(std::string_view text, std::string_view name,
                                                              const DeviceFilter& wanted = {});

}  // namespace gd
