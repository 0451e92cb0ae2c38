// CLBlast, which gemmbench races on an OpenCL device. It lives in a module, so that gemmbench starts on a
// host without OpenCL.
#pragma once

#include <string>
#include <vector>

#include "peer_plan.h"

namespace gd {

// As in cuda_peers.h. `tunings` is the folder where CLBlast's own tuners left their results, if they ran.
inline constexpr char kOpenClPeersModule[] = "libgemmbench_opencl.so";
inline constexpr char kOpenClPeersEntry[] = "gemmbench_opencl_peers";
using OpenClPeersEntry = void (*)(const Engine& engine, const std::string& tunings, const Problem& problem,
                                  std::vector<PeerPlan>& peers);

}  // namespace gd
