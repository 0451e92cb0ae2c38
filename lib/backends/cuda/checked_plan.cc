#include "backends/cuda/checked_plan.h"

#include <cmath>

namespace gd::cuda {
namespace {

bool is_aligned(const void* pointer, size_t alignment) {
  return (reinterpret_cast<uintptr_t>(pointer) & (alignment - 1)) == 0;
}

// With f16 sums, cuBLASLt takes alpha and beta as f16 too.
bool fits_f16(double scalar) {
  return scalar == 0 || (std::abs(scalar) >= 0x1p-14 && std::abs(scalar) <= 65504);
}

}  // namespace

CheckedPlan::CheckedPlan(const Gpu& gpu, const Call& call, std::unique_ptr<Plan> plan,
                         std::function<PlanOrError(const Call&)> replan)
    : gpu_(gpu), call_(call), replan_(std::move(replan)) {
  plans_[0] = plan.get();
  owned_[0] = std::move(plan);
}

unsigned CheckedPlan::shortfall(const Operands& operands) const {
  const Problem& p = call_.problem;
  unsigned bits = 0;
  if (!is_aligned(operands.a, call_.align_a)) bits |= kA;
  if (!is_aligned(operands.b, call_.align_b)) bits |= kB;
  if (!is_aligned(operands.c, call_.align_c)) bits |= kC;
  if ((p.bias != Bias::kNone && !is_aligned(operands.bias, kFullAlignment)) ||
      (p.row_scale && !is_aligned(operands.row_scale, kFullAlignment)) ||
      (p.column_scale && !is_aligned(operands.column_scale, kFullAlignment))) {
    bits |= kVectors;
  }
  if (p.precision == Precision::kAccumulateF16 && !(fits_f16(operands.alpha) && fits_f16(operands.beta)))
    bits |= kScalars;
  return bits;
}

absl::StatusOr<const Plan*> CheckedPlan::make_plan(unsigned shortfall) const {
  const std::lock_guard lock(making_);
  if (owned_[shortfall] == nullptr) {
    Call actual = call_;
    if ((shortfall & kA) != 0) actual.align_a = actual.input_size();
    if ((shortfall & kB) != 0) actual.align_b = actual.input_size();
    if ((shortfall & kC) != 0) actual.align_c = size_of(actual.problem.out_type);
    if ((shortfall & kScalars) != 0) actual.problem.precision = Precision::kExact;
    actual.vectors_aligned = (shortfall & kVectors) == 0;
    GD_ASSIGN_OR_RETURN(owned_[shortfall], replan_(actual));
    plans_[shortfall].store(owned_[shortfall].get(), std::memory_order_release);
  }
  return owned_[shortfall].get();
}

absl::Status CheckedPlan::run(const Operands& operands) const {
  const Gpu::Scope scope(gpu_);
  const unsigned bits = shortfall(operands);
  const Plan* plan = plans_[bits].load(std::memory_order_acquire);
  if (plan == nullptr) {
    GD_ASSIGN_OR_RETURN(plan, make_plan(bits));
  }

  const size_t bytes = plan->workspace_bytes();
  if (bytes == 0) return plan->run(operands);
  Operands supplied = operands;
  if (supplied.workspace != nullptr &&
      std::align(kWorkspaceAlignment, bytes, supplied.workspace, supplied.workspace_bytes) != nullptr) {
    return plan->run(supplied);
  }
  GD_ASSIGN_OR_RETURN(supplied.workspace, gpu_.borrow(bytes, operands.stream));
  supplied.workspace_bytes = bytes;
  absl::Status status = plan->run(supplied);
  status.Update(gpu_.give_back(supplied.workspace, operands.stream));
  return status;
}

}  // namespace gd::cuda
