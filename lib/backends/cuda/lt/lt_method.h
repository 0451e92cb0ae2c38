// CublasLt: NVIDIA's kernels. With no parameters, the heuristic's first choice for each call.
#pragma once

#include <cublasLt.h>

#include "backends/cuda/method.h"
#include "backends/cuda/strategies/padding.h"

namespace gd::cuda {

std::unique_ptr<Method> make_lt(const Gpu& gpu, cublasLtHandle_t handle);

// What its fast kernels need of their operands.
PaddingRules lt_padding_rules();

}  // namespace gd::cuda
