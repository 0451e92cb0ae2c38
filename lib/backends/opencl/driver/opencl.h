// The C++ bindings, held to OpenCL 1.2, and their error codes as statuses.
#pragma once

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include "absl/status/status.h"

namespace gd::opencl {

// `doing` completes "OpenCL failed while ...".
absl::Status to_status(cl_int code, const char* doing);

}  // namespace gd::opencl
