// Of samples, of which there must be one at least.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

namespace gd {

inline double mean(std::span<const double> samples) {
  return std::accumulate(samples.begin(), samples.end(), 0.0) / samples.size();
}

// What timings are compared by: the mean absorbs interruptions, and the minimum rewards luck.
inline double median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return std::midpoint(samples[(samples.size() - 1) / 2], samples[samples.size() / 2]);
}

}  // namespace gd
