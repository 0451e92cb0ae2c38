// PyTorch's and Paddle's profiler traces.
#pragma once

#include "absl/status/statusor.h"
#include "formats/input_file.h"
#include "report/profile.h"

namespace gd {

// Ties each kernel to the operator that launched it, and each GEMM operator to its Problem.
absl::StatusOr<Profile> read_trace(InputFile& file);

}  // namespace gd
