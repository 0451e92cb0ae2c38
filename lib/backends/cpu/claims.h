#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

namespace gd::cpu {

// Lets tasks that are done take over what the others have not begun, so that a slow or busy core holds up
// little. Each task's work is kPieces pieces, which it takes from the front and the others from the back.
class Claims {
 public:
  static constexpr int kMostTasks = 256;
  static constexpr uint32_t kPieces = 16;

  // The piece of `owner`'s work that is now `taker`'s to do, unless none is left.
  std::optional<uint32_t> take(int64_t owner, int64_t taker) {
    std::atomic<uint32_t>& taken = taken_[owner];
    const auto is_full = [](uint32_t counts) { return counts % kFromBack + counts / kFromBack >= kPieces; };
    if (is_full(taken.load(std::memory_order_relaxed))) return std::nullopt;
    const uint32_t before = taken.fetch_add(owner == taker ? 1 : kFromBack, std::memory_order_relaxed);
    if (is_full(before)) return std::nullopt;
    return owner == taker ? before % kFromBack : kPieces - 1 - before / kFromBack;
  }

 private:
  static constexpr uint32_t kFromBack = 1 << 16;  // the unit of the second of two counts in one word

  std::atomic<uint32_t> taken_[kMostTasks] = {};
};

}  // namespace gd::cpu
