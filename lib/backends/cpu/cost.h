#pragma once

#include "backends/cpu/blocking.h"

namespace gd::cpu {

// The model's clock. Only ratios of estimates matter for choosing.
inline constexpr double kCyclesPerMs = 3.5e6;

// The cycles that the schedule's tiles take for one block, with their operands in L1 or L2.
double tile_cycles(const KernelSet& set, const Product& product, const Schedule& schedule, int64_t rows,
                   int64_t columns, int64_t depth);

// The cycles from a warm call's start to its end.
double estimate_cycles(const Machine& machine, int threads, const Product& product, const Schedule& schedule,
                       const Blocking& blocking);

}  // namespace gd::cpu
