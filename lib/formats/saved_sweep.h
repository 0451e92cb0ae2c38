// What `gemmdb sweep --json` wrote.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "report/sweep.h"

namespace gd {

absl::StatusOr<Sweep> read_saved_sweep(const std::string& path);

}  // namespace gd
