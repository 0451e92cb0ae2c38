// What a campaign must know of the machine that it runs on.
#pragma once

#include <cstddef>

#include "tune/timing.h"

namespace gd {

// The CPU's largest cache.
size_t last_cache_bytes();

// Watches other programs' use of the cores that this process may run on.
class HostLoad {
 public:
  // Shorter spans cannot be judged, since the kernel counts in hundredths of a second.
  static constexpr double kSpanMs = 250;

  enum class Verdict : uint8_t { kTooSoon, kQuiet, kCrowded };

  explicit HostLoad(int threads);

  // Whether they left too few cores for our threads, since the last verdict.
  Verdict judge();

 private:
  struct Reading {
    Elapsed since;
    int cores = 0;
    double all_ms = 0;  // of processor time, with what a hypervisor took
    double own_ms = 0;
  };
  static Reading read();

  int threads_;
  Reading last_ = read();
};

}  // namespace gd
