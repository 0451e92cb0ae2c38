// The limits of this CPU, measured in the same rounds as the libraries.
#pragma once

#include "core/backend.h"

namespace gd {

// Gives the time that the problem's multiply-adds would take if nothing else held them up. They are counted
// at the rate of the widest instruction that the device has for the type.
Stopwatch arithmetic_ceiling(const Engine& engine, const Problem& problem, double sample_ms);

// Gives the time that reading `bytes` takes, over and over, from a buffer of `footprint` bytes.
absl::StatusOr<Stopwatch> memory_ceiling(const Engine& engine, double bytes, double footprint,
                                         double sample_ms);

}  // namespace gd
