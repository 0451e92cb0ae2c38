#include "blas/planned_shapes.h"

namespace gd::blas {
namespace {

// What any call costs, and what about ten plans cost, in multiply-adds.
constexpr uint64_t kCallWork = 1 << 11, kWorkBetweenPlans = 1 << 22;

}  // namespace

alignas(64) constinit PlannedShapes::Set PlannedShapes::sets_[1 << kSetBits] = {};

bool PlannedShapes::find_or_admit(Set& set, uint32_t tag, uint64_t work) {
  for (auto& way : set) {
    uint32_t present = way.load(std::memory_order_relaxed);
    if ((present == 0 && way.compare_exchange_strong(present, tag)) || present == tag) return true;
  }
  // Whichever shape is running when enough work has been left gets a place. So planning takes a fixed small
  // share of the time, and a shape's chance is its share of the work.
  static constinit thread_local uint64_t work_left = 0;
  static constinit thread_local uint32_t victim = 0;
  work_left += kCallWork + work;
  if (work_left < kWorkBetweenPlans) return false;
  work_left = 0;
  set[victim++ % kWays].store(tag, std::memory_order_relaxed);
  return true;
}

}  // namespace gd::blas
