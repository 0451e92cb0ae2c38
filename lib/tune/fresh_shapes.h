// Shapes like a workload's but not in it, which show whether a speed-up is general.
#pragma once

#include <cstdint>

#include "tune/workload.h"

namespace gd {

// Keeps the proportions of the classes. Each shape varies one of `models`, which must not be empty: its sizes
// move by up to a factor of two within their class's range, and stay aligned or misaligned as they were.
Workload fresh_shapes(const Workload& models, int count, uint64_t seed);

}  // namespace gd
