// Which small shapes are worth a plan. Making one takes some microseconds, and a factorisation calls GEMM and
// GEMV with thousands of shapes, each once and for a fraction of that time. So there is room for a few
// hundred small shapes, and when it is full the others are left to the host's BLAS until they prove to be
// frequent.
#pragma once

#include <atomic>
#include <cstdint>

namespace gd::blas {

class PlannedShapes {
 public:
  // `work` is in multiply-adds.
  static bool wants(uint64_t m, uint64_t n, uint64_t k, uint64_t work) {
    if (work >= kLeastWorkForAnyPlan) return true;
    const uint64_t hash = m * 0x9e3779b97f4a7c15 + n * 0xc2b2ae3d27d4eb4f + k * 0x165667b19e3779f9;
    Set& set = sets_[hash >> (64 - kSetBits)];
    const uint32_t tag = hash >> 24 | 1;
    return set[0].load(std::memory_order_relaxed) == tag || find_or_admit(set, tag, work);
  }

 private:
  static constexpr uint64_t kLeastWorkForAnyPlan = 1 << 19;
  // Half as many as a thread's plan cache holds, as a shape may come with several layouts.
  static constexpr int kSetBits = 6, kWays = 8;
  using Set = std::atomic<uint32_t>[kWays];  // 0 is no shape

  static bool find_or_admit(Set& set, uint32_t tag, uint64_t work);

  alignas(64) static Set sets_[1 << kSetBits];
};

}  // namespace gd::blas
