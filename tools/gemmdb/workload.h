// What `workload` and `tune` share.
#pragma once

#include <string>
#include <vector>

#include "tune/workload.h"

namespace gd {

// The distinct problems among the arguments, which are problems and files of any kind.
absl::StatusOr<Workload> load_workload(const std::vector<std::string>& arguments, const std::string& dtype);

}  // namespace gd
