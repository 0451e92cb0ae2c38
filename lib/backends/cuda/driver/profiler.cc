#include "backends/cuda/driver/profiler.h"

#include <cuda_runtime_api.h>
#include <cupti.h>
#include <cxxabi.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace gd::cuda {
namespace {

// Loaded on first use, so that programs which only multiply do not need it installed.
struct Cupti {
  template <class Function>
  Function find(const char* name) {
    void* address = library == nullptr ? nullptr : dlsym(library, name);
    complete = complete && address != nullptr;
    return reinterpret_cast<Function>(address);
  }

  void* library = dlopen(("libcupti.so." + std::to_string(CUDART_VERSION / 1000)).c_str(), RTLD_NOW);
  bool complete = true;
#define GD_FIND(name) \
  decltype(&::name) name = find<decltype(&::name)>(#name)  // NOLINT(bugprone-macro-parentheses)
  GD_FIND(cuptiActivityRegisterCallbacks);
  GD_FIND(cuptiActivityEnable);
  GD_FIND(cuptiActivityDisable);
  GD_FIND(cuptiActivityFlushAll);
  GD_FIND(cuptiActivityGetNextRecord);
  GD_FIND(cuptiFinalize);
#undef GD_FIND
};

const Cupti& cupti() {
  static const Cupti loaded;
  return loaded;
}

// CUPTI's callbacks carry no pointer of ours, so one profile is taken at a time. Keyed by starting time.
std::mutex profiling;
std::multimap<uint64_t, KernelLaunch> launches;

std::string demangle(const char* name) {
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  return plain ? plain.get() : name;
}

void CUPTIAPI supply_buffer(uint8_t** buffer, size_t* bytes, size_t* most_records) {
  *bytes = 1 << 20;
  *buffer = static_cast<uint8_t*>(std::malloc(*bytes));
  *most_records = 0;
}

void CUPTIAPI read_buffer(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*bytes*/,
                          size_t filled) {
  CUpti_Activity* record = nullptr;
  while (cupti().cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS) {
    if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
    // Later versions of the record only add fields.
    const auto& kernel = *reinterpret_cast<const CUpti_ActivityKernel9*>(record);
    launches.emplace(kernel.start,
                     KernelLaunch{.name = demangle(kernel.name),
                                  .grid = {kernel.gridX, kernel.gridY, kernel.gridZ},
                                  .block = {kernel.blockX, kernel.blockY, kernel.blockZ},
                                  .registers = kernel.registersPerThread,
                                  .shared_bytes = kernel.staticSharedMemory + kernel.dynamicSharedMemory,
                                  .time_us = (kernel.end - kernel.start) / 1e3});
  }
  std::free(buffer);
}

}  // namespace

std::vector<KernelLaunch> profile_run(const Gpu& gpu, const Plan& plan, const Operands& operands) {
  const Cupti& api = cupti();
  const std::lock_guard lock(profiling);
  const Gpu::Scope scope(gpu);
  cudaDeviceSynchronize();
  if (!api.complete || api.cuptiActivityRegisterCallbacks(supply_buffer, read_buffer) != CUPTI_SUCCESS ||
      api.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) != CUPTI_SUCCESS) {
    return {};
  }
  launches.clear();
  const bool ran = plan.run(operands).ok() && cudaDeviceSynchronize() == cudaSuccess;
  api.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  api.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  // While it is attached, CUPTI slows every launch, and with it the timings that follow.
  api.cuptiFinalize();
  if (!ran) return {};

  std::vector<KernelLaunch> result;
  for (auto& [start, launch] : launches) {
    const int threads = launch.block[0] * launch.block[1] * launch.block[2];
    launch.occupancy = occupancy(gpu.hardware(), {threads, launch.registers, launch.shared_bytes});
    result.push_back(std::move(launch));
  }
  return result;
}

}  // namespace gd::cuda
