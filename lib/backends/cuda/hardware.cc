#include "backends/cuda/hardware.h"

#include <cuda_occupancy.h>

#include "core/arithmetic.h"

namespace gd::cuda {

int blocks_per_sm(const Hardware& hardware, const BlockNeeds& needs) {
  cudaOccDeviceProp device;
  device.computeMajor = hardware.major;
  device.computeMinor = hardware.minor;
  device.numSms = hardware.sms;
  device.maxThreadsPerMultiprocessor = hardware.threads_per_sm;
  device.sharedMemPerMultiprocessor = hardware.shared_per_sm;
  device.sharedMemPerBlockOptin = hardware.shared_per_block;
  // The same on every card from Ampere on.
  device.warpSize = 32;
  device.maxThreadsPerBlock = 1024;
  device.regsPerBlock = device.regsPerMultiprocessor = 65536;
  device.sharedMemPerBlock = 48 << 10;
  device.reservedSharedMemPerBlock = 1024;

  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = device.maxThreadsPerBlock;
  kernel.numRegs = needs.registers;
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  kernel.maxDynamicSharedSizeBytes = hardware.shared_per_block;

  const cudaOccDeviceState state;
  cudaOccResult result{};
  const cudaOccError error = cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state,
                                                                     needs.threads, needs.shared_bytes);
  return error == CUDA_OCC_SUCCESS ? result.activeBlocksPerMultiprocessor : 0;
}

double occupancy(const Hardware& hardware, const BlockNeeds& needs) {
  return 1.0 * blocks_per_sm(hardware, needs) * round_up(needs.threads, 32) / hardware.threads_per_sm;
}

}  // namespace gd::cuda
