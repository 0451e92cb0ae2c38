// Calls and configs that reach the corners of our kernels, which random cases seldom do.
#pragma once

#include <string>
#include <vector>

#include "core/backend.h"

namespace gd::testing {

// Runs each on the engine, and returns a line for each that fails. `padded` is the engine's strategy that
// pads by cuBLASLt's rules, with the parameters of its inner strategy.
std::vector<std::string> run_directed_cases(const Engine& engine, bool host_memory,
                                            const std::string& padded);

}  // namespace gd::testing
