// NVIDIA's own choices, which gemmbench races on a CUDA device. They live in a module, so that gemmbench
// starts on a host without CUDA.
#pragma once

#include <vector>

#include "peer_plan.h"

namespace gd {

// The module is found by the run path, and exports an `extern "C"` function of this name and type, which
// appends one entry for each peer. `index` is the device's, as in EngineOptions.
inline constexpr char kCudaPeersModule[] = "libgemmbench_cuda.so";
inline constexpr char kCudaPeersEntry[] = "gemmbench_cuda_peers";
using CudaPeersEntry = void (*)(int index, const Problem& problem, const Strides& strides,
                                std::vector<PeerPlan>& peers);

}  // namespace gd
