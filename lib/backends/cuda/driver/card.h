// A real Gpu, on the device's primary context: the one that programs using CUDA's runtime API share.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <memory>

#include "backends/cuda/gpu.h"
#include "core/device.h"

namespace gd::cuda {

// At least 1. An error says whether the driver or a card is missing.
absl::StatusOr<int> count_cards();
absl::StatusOr<Device> describe_card(int index);

class Card : public Gpu {
 public:
  static absl::StatusOr<std::shared_ptr<Card>> open(int index);
  ~Card() override;

  size_t memory_bytes() const { return memory_bytes_; }

  absl::StatusOr<bool> load(const void* entry) const override;
  absl::Status launch(const void* entry, const Grid& grid, bool overlaps, const void* arguments,
                      void* stream) const override;
  absl::Status describe(const Tensor& tensor, CUtensorMap& map) const override;
  absl::StatusOr<void*> borrow(size_t bytes, void* stream) const override;
  absl::Status give_back(void* memory, void* stream) const override;

 private:
  // Looked up at run time: linking the driver's library would stop this one from loading without it.
  struct Driver {
    decltype(&cuDevicePrimaryCtxRetain) retain_context;
    decltype(&cuCtxGetCurrent) current_context;
    decltype(&cuCtxPushCurrent) push_context;
    decltype(&cuCtxPopCurrent) pop_context;
    decltype(&cuTensorMapEncodeTiled) encode_tensor;
  };

  using Gpu::Gpu;
  absl::Status connect(int index);
  bool enter() const override;
  void leave() const override;

  Driver driver_{};
  CUcontext context_ = nullptr;
  cudaMemPool_t pool_ = nullptr;
  size_t memory_bytes_ = 0;
  bool may_overlap_ = true;
};

}  // namespace gd::cuda
