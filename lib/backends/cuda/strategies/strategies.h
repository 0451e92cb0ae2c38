// Every strategy but cuBLASLt's own, which is in lt/. docs/cuda.md describes their parameters.
#pragma once

#include <memory>
#include <vector>

#include "backends/cuda/method.h"
#include "backends/cuda/strategies/padding.h"

namespace gd::cuda {

std::unique_ptr<Method> make_staged(const Gpu& gpu);
std::unique_ptr<Method> make_dot(const Gpu& gpu);
std::unique_ptr<Method> make_split_k(const Gpu& gpu);
std::unique_ptr<Method> make_warpgroup(const Gpu& gpu);
std::unique_ptr<Method> make_epilogue_only(const Gpu& gpu);
// Another strategy, on operands copied to aligned scratch. Its name is "Padded" and the other's.
std::unique_ptr<Method> make_padded(const Gpu& gpu, std::unique_ptr<Method> inner, PaddingRules rules);

// All of the above, with Warpgroup both plain and padded.
std::vector<std::unique_ptr<Method>> make_own_methods(const Gpu& gpu);

}  // namespace gd::cuda
