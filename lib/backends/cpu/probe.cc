#include "backends/cpu/probe.h"

#include <chrono>

namespace gd::cpu {
namespace {

using Clock = std::chrono::steady_clock;

// Between the slowest L3 and the fastest memory.
constexpr std::chrono::nanoseconds kCacheLatency(50);
constexpr int kReads = 3;

}  // namespace

bool seems_cached(const Region& region) {
  // The places vary, or a cache that holds part of the region would learn to keep just these.
  const Clock::time_point before = Clock::now(), start = Clock::now();
  auto random = static_cast<uint64_t>(before.time_since_epoch().count());
  const auto draw = [&](int64_t count) {
    random = random * 0x9e3779b97f4a7c15 + 1;
    return static_cast<int64_t>((random >> 33) * count >> 31);
  };
  for (int i = 0; i < kReads; ++i) {
    const volatile char* place = region.row + draw(region.rows) * region.stride + draw(region.row_bytes);
    [[maybe_unused]] const char read = *place;
  }
  // The clock waits for earlier reads. Its own time is what the first two readings lie apart.
  return (Clock::now() - start) - (start - before) < kCacheLatency;
}

}  // namespace gd::cpu
