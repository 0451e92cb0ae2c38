#pragma once

#include "backends/cuda/gpu.h"

namespace gd::cuda {

// An H100 that runs nothing, which is all that estimates need.
class Outline : public Gpu {
 public:
  Outline() : Gpu({}) {}
  absl::StatusOr<bool> load(const void* /*entry*/) const override { return true; }
  absl::Status launch(const void* /*entry*/, const Grid& /*grid*/, bool /*overlaps*/,
                      const void* /*arguments*/, void* /*stream*/) const override {
    return refusal_;
  }
  absl::Status describe(const Tensor& /*tensor*/, CUtensorMap& /*map*/) const override { return refusal_; }
  absl::StatusOr<void*> borrow(size_t /*bytes*/, void* /*stream*/) const override { return refusal_; }
  absl::Status give_back(void* /*memory*/, void* /*stream*/) const override { return refusal_; }

 private:
  absl::Status refusal_ = absl::UnimplementedError("there is no card");
};

}  // namespace gd::cuda
