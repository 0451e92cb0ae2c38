// What to run when nothing is tuned, where a search starts, and the cost model.
#pragma once

#include <vector>

#include "backends/opencl/planning/recipe.h"

namespace gd::opencl {

// The most promising first, with one or more of each strategy. They may exceed the device's limits.
// Any M gets the kernels of the next power of two, so that the runtime can compile them all beforehand.
std::vector<Tiling> guesses(const Call& call);

// Whether a search should bother with a valid tiling, since each costs a compilation.
bool is_promising(const Call& call, const Tiling& tiling);

double estimate_ms(const Call& call, const Tiling& tiling);

}  // namespace gd::opencl
