// How the drop-in tells `gemmdb run` how many calls it took: every process maps one file and counts in it, so
// the counts outlast a crash.
#pragma once

#include <atomic>
#include <cstdint>

namespace gd::blas {

inline constexpr char kTallyVariable[] = "GEMMDISPATCH_BLAS_TALLY";

// Calls that we took, and calls that we left to the host's BLAS.
enum Routine { kGemm, kGemv, kLeft };

// All zeros at first.
struct TallyFile {
  struct alignas(64) Slot {
    std::atomic<uint64_t> calls[3];  // by Routine
  };

  std::atomic<uint64_t> threads;
  Slot slots[1024];  // threads take them in turn, so that they seldom share a cache line
};

}  // namespace gd::blas
