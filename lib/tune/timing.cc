#include "tune/timing.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "core/status.h"

namespace gd {

absl::StatusOr<Timer> calibrate(const std::function<absl::StatusOr<Stopwatch>(int64_t calls)>& prepare,
                                const Sampling& sampling) {
  constexpr double kTrustedMs = 0.2;  // a shorter reading may be mostly the cost of starting it
  constexpr double kUnshakenMs = 20;  // a longer one is not explained by warming up or an interruption
  constexpr double kShortestCallMs = 1e-6;
  constexpr double kMostGrowth = 1000;  // a broken clock must not start a reading of hours
  for (int64_t calls = 1;;) {
    Timer timer{.first_ms = INFINITY};
    GD_ASSIGN_OR_RETURN(timer.read, prepare(calls));
    int64_t wanted = calls;
    for (int reading = 0; reading < 2 && wanted == calls; ++reading) {
      const Elapsed elapsed;  // an engine may run more calls than it was asked to, for the sake of the cache
      GD_ASSIGN_OR_RETURN(const double ms, timer.read());
      const double reading_ms = std::max(elapsed.ms(), ms * calls);
      timer.first_ms = std::min(timer.first_ms, ms);
      if (ms > sampling.give_up_ms && ms * calls > kUnshakenMs) break;
      if (reading_ms < (ms > sampling.give_up_ms ? kTrustedMs : sampling.sample_ms / 2)) {
        const double filling = sampling.sample_ms / std::max(kShortestCallMs, ms);
        wanted = std::llround(std::clamp<double>(filling, calls, calls * kMostGrowth));
      }
    }
    if (wanted == calls) return timer;
    calls = wanted;
  }
}

absl::StatusOr<std::vector<std::vector<double>>> race(std::span<const Stopwatch> stopwatches,
                                                      const Rounds& rounds) {
  std::vector<std::vector<double>> samples(stopwatches.size());
  std::vector<size_t> order(stopwatches.size());
  std::iota(order.begin(), order.end(), 0);
  std::minstd_rand random;
  const Elapsed elapsed;
  for (int round = 0; round < rounds.most; ++round) {
    if (round >= rounds.least && elapsed.ms() * (round + 1) > rounds.budget_ms * round) break;
    std::shuffle(order.begin(), order.end(), random);
    for (const size_t index : order) {
      GD_ASSIGN_OR_RETURN(const double ms, stopwatches[index]());
      samples[index].push_back(ms);
    }
  }
  return samples;
}

bool is_scattered(std::vector<double> samples) {
  const double middle = median(samples);
  for (double& each : samples) each = std::abs(each - middle);
  return samples.size() >= 5 && median(samples) > 0.15 * middle;
}

bool wins_clearly(std::span<const double> challenger, std::span<const double> holder) {
  // Ratios within a round cancel the drift between rounds.
  std::vector<double> gains;
  gains.reserve(holder.size());
  for (size_t i = 0; i < holder.size(); ++i) gains.push_back(std::log(holder[i] / challenger[i]));
  const double gain = median(gains);
  for (double& each : gains) each = std::abs(each - gain);
  // Two standard errors of a median, from the median absolute deviation.
  const double noise = 3.7 * median(gains) / std::sqrt(gains.size());
  return gain > std::max(std::log(1.02), noise);
}

}  // namespace gd
