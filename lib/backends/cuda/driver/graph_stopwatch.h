#pragma once

#include <span>
#include <string_view>

#include "backends/cuda/gpu.h"
#include "core/backend.h"

namespace gd::cuda {

// Times a graph of many calls between two events: steady device time, with the gaps between launches and
// without the host's. Each lap is an NVTX range named `label`.
absl::StatusOr<Stopwatch> make_graph_stopwatch(const Gpu& gpu, const Plan& plan,
                                               std::span<const Operands> sets, int64_t calls,
                                               std::string_view label);

}  // namespace gd::cuda
