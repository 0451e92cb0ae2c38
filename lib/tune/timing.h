// Timing that is fair on a machine whose speed drifts.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "core/statistics.h"

namespace gd {

// Wall time since it was made.
class Elapsed {
 public:
  double ms() const {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

struct Sampling {
  double sample_ms = 1;  // how long one reading should last
  // A call found to be slower than this gets no longer readings.
  double give_up_ms = std::numeric_limits<double>::infinity();
};

struct Timer {
  Stopwatch read;
  double first_ms = 0;  // the lesser of its first two readings
};

// Finds how many calls fill a reading.
absl::StatusOr<Timer> calibrate(const std::function<absl::StatusOr<Stopwatch>(int64_t calls)>& prepare,
                                const Sampling& sampling);

struct Rounds {
  int least = 3;
  int most = 15;
  double budget_ms = std::numeric_limits<double>::infinity();  // ends the race between the two
};

// Reads each stopwatch once a round, in a new order each time. Gives the readings of each.
absl::StatusOr<std::vector<std::vector<double>>> race(std::span<const Stopwatch> stopwatches,
                                                      const Rounds& rounds);

// Whether half of the samples lie more than 15% from their median.
bool is_scattered(std::vector<double> samples);

// Whether `challenger` took less time than `holder` in the same rounds, by more than 2% and the noise.
bool wins_clearly(std::span<const double> challenger, std::span<const double> holder);

}  // namespace gd
