// What running our kernels needs from the driver. The tests have a second Gpu, which runs them on the host.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "backends/cuda/hardware.h"
#include "backends/cuda/kernels/arguments.h"
#include "core/status.h"

namespace gd::cuda {

struct Grid {
  int64_t blocks = 1;
  int threads = 0;
  int shared_bytes = 0;
  int cluster = 1;
};

// 16-bit elements for the copy engine, which takes them in swizzled boxes of 64 by `box_rows`.
struct Tensor {
  const void* data;
  std::array<uint64_t, 3> sizes;    // along a row, rows, items
  std::array<uint64_t, 2> pitches;  // of rows and items, in bytes
  uint32_t box_rows;
};

class Gpu {
 public:
  explicit Gpu(const Hardware& hardware) : hardware_(hardware) {}
  virtual ~Gpu() = default;

  const Hardware& hardware() const { return hardware_; }

  // Makes the device current on this thread while it lives. The methods below need one.
  class Scope {
   public:
    explicit Scope(const Gpu& gpu) : gpu_(gpu), switched_(gpu.enter()) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (switched_) gpu_.leave();
    }

   private:
    const Gpu& gpu_;
    bool switched_;
  };

  // Loads a kernel, and says whether it may start while the stream's previous kernel is still running.
  virtual absl::StatusOr<bool> load(const void* entry) const = 0;
  virtual absl::Status launch(const void* entry, const Grid& grid, bool overlaps, const void* arguments,
                              void* stream) const = 0;
  virtual absl::Status describe(const Tensor& tensor, CUtensorMap& map) const = 0;
  // Memory in the stream's order: neither call waits, and both can be captured in a graph.
  virtual absl::StatusOr<void*> borrow(size_t bytes, void* stream) const = 0;
  virtual absl::Status give_back(void* memory, void* stream) const = 0;

 private:
  // Whether `leave` has anything to undo.
  virtual bool enter() const { return false; }
  virtual void leave() const {}

  Hardware hardware_;
};

// A kernel that is loaded on a Gpu.
template <class Arguments>
class Launcher {
 public:
  static absl::StatusOr<Launcher> load(const Gpu& gpu, Kernel<Arguments> kernel) {
    if (kernel.entry == nullptr)
      return absl::InvalidArgumentError("no kernel is built for this tile and type");
    GD_ASSIGN_OR_RETURN(const bool overlaps, gpu.load(kernel.entry));
    return Launcher(gpu, kernel, overlaps);
  }

  bool overlaps() const { return overlaps_; }

  absl::Status operator()(const Grid& grid, const Arguments& arguments, void* stream) const {
    return gpu_->launch(kernel_.entry, grid, overlaps_, &arguments, stream);
  }

 private:
  Launcher(const Gpu& gpu, Kernel<Arguments> kernel, bool overlaps)
      : gpu_(&gpu), kernel_(kernel), overlaps_(overlaps) {}

  const Gpu* gpu_;
  Kernel<Arguments> kernel_;
  bool overlaps_;
};

// Kernels index blocks, and pieces of work within a block, with 31 bits.
inline constexpr int64_t kMaxIndex = INT32_MAX;

inline absl::Status check_fits(const Hardware& hardware, const Grid& grid) {
  if (grid.blocks > kMaxIndex) return absl::InvalidArgumentError("it needs 2^31 blocks or more");
  if (grid.shared_bytes > hardware.shared_per_block) {
    return absl::InvalidArgumentError("it needs more shared memory than a block can have");
  }
  return absl::OkStatus();
}

}  // namespace gd::cuda
