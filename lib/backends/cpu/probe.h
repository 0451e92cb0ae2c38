#pragma once

#include "backends/cpu/kernel_table.h"

namespace gd::cpu {

// Guesses whether the region is in this core's caches or its L3, by timing a few reads of it. Prefetching
// gains much from memory and loses from L3, and no size tells which it will be: a model's weights are far
// however small each is.
bool seems_cached(const Region& region);

}  // namespace gd::cpu
