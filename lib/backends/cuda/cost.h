// What the strategies write their estimates with.
#pragma once

#include <cmath>

namespace gd::cuda {

// Marks a constant that tools/cuda-model/fit.py sets from timings on an H100.
constexpr double operator""_fit(long double value) { return static_cast<double>(value); }
constexpr double operator""_fit(unsigned long long value) { return static_cast<double>(value); }

// The time of activities that run at once: the longest, and somewhat more when others are nearly as long.
template <class... Times>
double overlapped(Times... times) {
  return std::cbrt(((1.0 * times * times * times) + ...));
}

}  // namespace gd::cuda
