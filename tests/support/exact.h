// Products whose answer is exact in any order of summation, for what random data cannot show.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "absl/status/status.h"
#include "core/backend.h"

namespace gd::testing {

// Elements by item, row and column.
struct Pattern {
  std::function<double(int64_t item, int64_t i, int64_t k)> a;
  std::function<double(int64_t item, int64_t k, int64_t j)> b;
};

// Runs each config on a problem with no epilogue. It touches only the operands' rows, however far apart.
absl::Status check_exactly(const Engine& engine, const Problem& problem, const Strides& strides,
                           const Pattern& pattern, std::span<const Config> configs);

}  // namespace gd::testing
