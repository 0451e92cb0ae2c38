#pragma once

#include <vector>

#include "backends/cuda/gpu.h"
#include "core/backend.h"

namespace gd::cuda {

// The kernels of one run, from CUPTI's activity records. Empty if CUPTI is absent or another profiler has it.
std::vector<KernelLaunch> profile_run(const Gpu& gpu, const Plan& plan, const Operands& operands);

}  // namespace gd::cuda
