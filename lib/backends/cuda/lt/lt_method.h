// CublasLt: NVIDIA's kernels. With no parameters, the heuristic's first choice for each call.
#pragma once

#include <cublasLt.h>

#include "backends/cuda/method.h"
#include "backends/cuda/strategies/padding.h"

namespace gd::cuda {

// Our own strategies, and CublasLt both plain and padded.
std::vector<std::unique_ptr<Method>> make_all_methods(const Gpu& gpu, cublasLtHandle_t handle);

// What its fast kernels need of their operands.
PaddingRules lt_padding_rules();

}  // namespace gd::cuda
