// Brief work gains a little time from a second core, and costs all of that core's. Where others want the
// core, a worker had better stay out of it.
#pragma once

#include <algorithm>
#include <chrono>

namespace gd::cpu {

class Crowding {
 public:
  using Duration = std::chrono::nanoseconds;

  // Longer than a few of the scheduler's slices.
  static constexpr Duration kWindow = std::chrono::milliseconds(10);

  // Takes how long a worker was awake, and how much of that it had a core. Gives how long it should now rest.
  Duration judge(Duration awake, Duration running) {
    constexpr int kMostDoublings = 4;  // so that it is back within a fifth of a second of the others' leaving
    if (running >= awake * 0.8) {
      streak_ = std::max(streak_ - 2, 0);
      return {};
    }
    streak_ = std::min(streak_ + 1, kMostDoublings + 1);
    return streak_ == 1 ? Duration() : kWindow * (1 << (streak_ - 1));  // one bad window may be chance
  }

 private:
  int streak_ = 0;
};

}  // namespace gd::cpu
