// Files that list the configs of an exhaustive search.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "tune/grid.h"

namespace gd {

// CSV under a header that names the parameters, or bare rows in the order of ARM's GEMM tuner. Without a
// `strategy`, a bare row's length tells it.
absl::StatusOr<GridSpec> read_config_list(const std::string& path, const std::string& strategy);

}  // namespace gd
