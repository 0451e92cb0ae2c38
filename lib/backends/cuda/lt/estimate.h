#pragma once

#include "backends/cuda/call.h"
#include "backends/cuda/hardware.h"

namespace gd::cuda {

// How long the heuristic's first choice takes.
double estimate_lt_us(const Hardware& hardware, const Call& call);

}  // namespace gd::cuda
