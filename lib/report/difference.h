// What differs between two sets of winners.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "store/winner.h"

namespace gd {

// In the order in which they are listed. kChanged is another config or version at much the same speed, or
// one that was timed cold on one side only.
enum class Change : uint8_t { kSlower, kFaster, kChanged, kAdded, kRemoved };
const char* to_string(Change change);

// Of one device, problem, thread count and tuner. It points into the sets that were compared.
struct Difference {
  Change change;
  const Device* device;
  const Winner* before;  // null if added
  const Winner* after;   // null if removed

  const Winner& either() const { return after != nullptr ? *after : *before; }
  // The time after over the time before; 0 where they cannot be compared.
  double time_ratio() const;
  // What changed besides the time: `Reshaped kc=256->512`.
  std::string details() const;
};

struct Differences {
  std::vector<Difference> rows;  // by kind of change, and then the largest first
  int64_t same = 0;
};

// Times within the fraction `tolerance` of each other are the same.
Differences compare_winners(std::span<const DeviceWinners> before, std::span<const DeviceWinners> after,
                            double tolerance);

}  // namespace gd
