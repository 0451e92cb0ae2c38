// The Engine that joins planning/ to driver/.
#pragma once

#include <memory>

#include "backends/opencl/driver/addresses.h"
#include "backends/opencl/driver/platform.h"
#include "core/backend.h"

namespace gd::opencl {

// Every Engine of this back end is one. It lets a benchmark run another library on the same queue and
// buffers.
class OpenClEngine : public Engine {
 public:
  virtual cl_command_queue queue() const = 0;
  virtual std::optional<Location> location_of(const void* address) const = 0;
};

// `hardware` is what planning believes, so that a test can run a GPU's kernels on another device.
std::unique_ptr<OpenClEngine> make_engine(Session session, const Hardware& hardware, bool save_programs);

}  // namespace gd::opencl
