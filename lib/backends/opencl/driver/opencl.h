// The C++ bindings, held to OpenCL 1.2, and their error codes as statuses.
#pragma once

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include "absl/status/status.h"

namespace gd::opencl {

// `doing` completes "OpenCL failed while ...".
absl::Status to_status(cl_int code, const char* doing);

inline bool runs_in_order(const cl::CommandQueue& queue) {
  return (queue.getInfo<CL_QUEUE_PROPERTIES>() & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
}

}  // namespace gd::opencl
