#pragma once

#include "backends/cuda/call.h"
#include "backends/cuda/gpu.h"

namespace gd::cuda {

// Launches kernels/finish.cu: a call's epilogue, on sums that lie in memory.
class Finisher {
 public:
  // Each element of C has `parts` adjacent sums, and rows of elements start `ld` apart.
  static absl::StatusOr<Finisher> create(const Gpu& gpu, const Call& call, int parts, int64_t ld,
                                         int64_t batch_stride);

  absl::Status run(const Operands& operands, const void* sums) const;

 private:
  Finisher(const Launcher<FinishArguments>& launch, const Grid& grid, const FinishArguments& arguments)
      : launch_(launch), grid_(grid), arguments_(arguments) {}

  Launcher<FinishArguments> launch_;
  Grid grid_;
  FinishArguments arguments_;
};

}  // namespace gd::cuda
