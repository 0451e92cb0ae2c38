#pragma once

#include "absl/status/status.h"
#include "options.h"

namespace gd {

// Races every shape and prints the results. Wrong usage is InvalidArgument.
absl::Status run_benchmark(const BenchOptions& options);

}  // namespace gd
