// Gives each cl_mem a range of addresses, so that a buffer and an offset travel as one pointer. The runtime,
// the tuner and the tests then treat OpenCL like any other device, pointer arithmetic and overlap checks
// included. The ranges are reserved and inaccessible, so they meet no host memory.
#pragma once

#include <cstddef>
#include <optional>

#include "absl/status/statusor.h"
#include "backends/opencl/driver/opencl.h"

namespace gd::opencl {

struct Location {
  cl_mem buffer = nullptr;
  size_t offset = 0;
  size_t room = 0;  // bytes from there to the buffer's end
};

// The address of byte `offset`, which lasts until the buffer is destroyed. The buffer is not retained.
absl::StatusOr<void*> address_of(cl_mem buffer, size_t offset);

// Empty for a pointer into no buffer, such as the host's.
std::optional<Location> locate(const void* address);

}  // namespace gd::opencl
