#pragma once

#include "backends/cpu/blocking.h"

namespace gd::cpu {

// Completes a schedule that has its strategy, tile and splits: mc, nc, kc, order and prefetch.
Schedule with_blocks(const Machine& machine, const KernelSet& set, const Product& product, Schedule schedule);

}  // namespace gd::cpu
