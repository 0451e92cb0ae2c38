// Counts calls of operator new, and fails them to order, in a program that has allocations.cc among its
// sources.
#pragma once

#include <atomic>
#include <cstdint>

namespace gd::testing {

inline std::atomic<int64_t> allocations = 0;
// Counts down with each allocation of this thread. The one that finds it at 0 fails.
inline thread_local int64_t allocations_left = -1;

}  // namespace gd::testing
