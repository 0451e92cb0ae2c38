// Which small shapes get a plan. Making one takes microseconds, and a factorisation calls GEMM and GEMV with
// thousands of shapes, each once and for a fraction of that time. So the first few hundred small shapes are
// ours, and later ones are left to the host's BLAS. No shape ever changes sides, as its last bits would
// change with it.
#pragma once

#include <atomic>
#include <cstdint>

namespace gd::blas {

class PlannedShapes {
 public:
  // A factorisation works on blocks of a matrix and on vectors. With a room of their own, it cannot crowd out
  // the program's products of whole matrices, on which we gain the most.
  enum Room { kWholeMatrices, kBlocksAndVectors };

  // `work` is in multiply-adds.
  static bool wants(Room room, uint64_t m, uint64_t n, uint64_t k, uint64_t work) {
    if (work >= kLeastWorkForAnyPlan) return true;
    const uint64_t hash = m * 0x9e3779b97f4a7c15 + n * 0xc2b2ae3d27d4eb4f + k * 0x165667b19e3779f9;
    const uint32_t tag = hash >> 24 | 1;
    Set& set = sets_[room][hash >> (64 - kSetBits)];
    return set[0].load(std::memory_order_relaxed) == tag || find_or_admit(set, tag);
  }

 private:
  static constexpr uint64_t kLeastWorkForAnyPlan = 1 << 19;
  // In all, half as many as a thread's plan cache holds, as a shape may come with several layouts.
  static constexpr int kSetBits = 5, kWays = 8;
  using Set = std::atomic<uint32_t>[kWays];  // 0 is no shape

  [[gnu::noinline]] static bool find_or_admit(Set& set, uint32_t tag) {
    for (auto& way : set) {
      uint32_t present = way.load(std::memory_order_relaxed);
      if ((present == 0 && way.compare_exchange_strong(present, tag)) || present == tag) return true;
    }
    return false;
  }

  alignas(64) static inline constinit Set sets_[2][1 << kSetBits] = {};
};

}  // namespace gd::blas
