// Sizes that vary from call to call, such as the `1..512` of `1..512,4096,4096,1,f16`.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace gd {

// Takes a problem's fields, and gives its text once for each point that stands for its ranges: their ends and
// the powers of two between, thinned until there are at most 64 combinations.
absl::StatusOr<std::vector<std::string>> expand_ranges(const std::vector<std::string>& fields);

}  // namespace gd
