#include "backends/opencl/driver/scratch.h"

#include "core/status.h"

namespace gd::opencl {
namespace {

constexpr size_t kMaxSpare = 8;

// Making a call wait for an unrelated one could deadlock it, if that one waits for a user's event.
bool is_free_for(const Scratch& scratch, const cl::CommandQueue& queue) {
  if (scratch.ordered_queue() == queue()) return true;
  return scratch.last_use() != nullptr &&
         scratch.last_use.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() == CL_COMPLETE;
}

}  // namespace

absl::StatusOr<Scratch> ScratchPool::take(size_t bytes, const ImageShape& image,
                                          const cl::CommandQueue& queue) {
  {
    const std::lock_guard lock(mutex_);
    for (auto spare = spare_.begin(); spare != spare_.end(); ++spare) {
      if (spare->image != image || !is_free_for(*spare, queue)) continue;
      Scratch scratch = std::move(*spare);
      spare_.erase(spare);
      if (scratch.bytes >= bytes) return scratch;
      break;  // a larger one takes its place
    }
  }
  Scratch scratch{.bytes = bytes, .image = image};
  cl_int code = CL_SUCCESS;
  if (bytes > 0) {
    scratch.memory = cl::Buffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, &code);
  } else {
    const cl::ImageFormat format(CL_RGBA, image.type == DType::kF16 ? CL_HALF_FLOAT : CL_FLOAT);
    scratch.memory =
        cl::Image2D(context_, CL_MEM_READ_ONLY, format, image.width, image.height, 0, nullptr, &code);
  }
  GD_RETURN_IF_ERROR(to_status(code, "allocating a workspace"));
  return scratch;
}

void ScratchPool::give_back(Scratch scratch, const cl::CommandQueue& queue, const cl::Event& last_use) {
  scratch.ordered_queue = runs_in_order(queue) ? queue : cl::CommandQueue();
  scratch.last_use = last_use;
  const std::lock_guard lock(mutex_);
  spare_.push_front(std::move(scratch));
  if (spare_.size() > kMaxSpare) spare_.pop_back();
}

}  // namespace gd::opencl
