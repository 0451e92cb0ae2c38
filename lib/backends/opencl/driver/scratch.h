// Workspaces and images, lent to one call at a time and reused without waiting.
#pragma once

#include <cstddef>
#include <list>
#include <mutex>

#include "absl/status/statusor.h"
#include "backends/opencl/driver/opencl.h"
#include "backends/opencl/planning/recipe.h"

namespace gd::opencl {

struct Scratch {
  cl::Memory memory;
  size_t bytes = 0;  // of a buffer
  ImageShape image;
  // The last command that uses it, and that command's queue if it runs commands in order. Either will do.
  cl::Event last_use;
  cl::CommandQueue ordered_queue;
};

// Thread-safe. Memory that is dropped here lives on until its commands have run.
class ScratchPool {
 public:
  explicit ScratchPool(cl::Context context) : context_(std::move(context)) {}

  // A buffer of `bytes` or more, or else an image, that commands on `queue` may use at once.
  absl::StatusOr<Scratch> take(size_t bytes, const ImageShape& image, const cl::CommandQueue& queue);
  void give_back(Scratch scratch, const cl::CommandQueue& queue, const cl::Event& last_use);

 private:
  const cl::Context context_;
  std::mutex mutex_;
  std::list<Scratch> spare_;  // the last used first
};

}  // namespace gd::opencl
