// Stands between callers and a Method's plan, and sees to what that plan takes for granted: the current
// device, the pointers' alignment and a workspace.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "backends/cuda/method.h"

namespace gd::cuda {

class CheckedPlan : public Plan {
 public:
  // `replan` is asked, once for each case, when a pointer is less aligned than `call` says. A kernel that met
  // such a pointer would fault, and end the process's use of CUDA.
  CheckedPlan(const Gpu& gpu, const Call& call, std::unique_ptr<Plan> plan,
              std::function<PlanOrError(const Call&)> replan);

  absl::Status run(const Operands& operands) const override;
  size_t workspace_bytes() const override { return owned_[0]->workspace_bytes(); }

 private:
  // One bit for each kind of pointer that falls short, and one for an alpha or beta that f16 cannot hold.
  enum Shortfall : unsigned { kA = 1, kB = 2, kC = 4, kVectors = 8, kScalars = 16, kCases = 32 };

  unsigned shortfall(const Operands& operands) const;
  absl::StatusOr<const Plan*> make_plan(unsigned shortfall) const;

  const Gpu& gpu_;
  Call call_;
  std::function<PlanOrError(const Call&)> replan_;
  mutable std::array<std::atomic<const Plan*>, kCases> plans_{};
  mutable std::array<std::unique_ptr<Plan>, kCases> owned_;
  mutable std::mutex making_;
};

}  // namespace gd::cuda
