// Finds devices, describes them, and opens them.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/opencl/driver/opencl.h"
#include "backends/opencl/planning/call.h"
#include "core/device.h"

namespace gd::opencl {

// Those of every platform that have OpenCL 1.2 and a compiler, GPUs first. NotFound if there is none.
absl::StatusOr<std::vector<cl::Device>> list_devices();

Device describe(const cl::Device& device);

// A device within a context.
struct Session {
  cl::Context context;
  cl::Device device;
  cl::CommandQueue queue;  // for calls that name none, and for our own copies
};

// Ours, and one for the whole process, so that any Engine of the device can use another's buffers.
absl::StatusOr<Session> shared_session(int index);
absl::StatusOr<Session> callers_session(cl_command_queue queue);

Hardware read_hardware(const Session& session);

}  // namespace gd::opencl
