// Times given configs of one problem against each other.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/backend.h"

namespace gd {

// For each config, its milliseconds in each of the same rounds, or why it could not be timed. A wrong answer
// is DataLoss. Equal configs share their readings. Five rounds are run even if they overrun the budget.
absl::StatusOr<std::vector<absl::StatusOr<std::vector<double>>>> rematch(const Engine& engine,
                                                                         const Problem& problem,
                                                                         std::span<const Config> configs,
                                                                         bool cold, double budget_ms);

// The first's speed as a multiple of the second's: the median over the rounds, which cancels any drift.
double relative_speed(std::span<const double> ms, std::span<const double> other_ms);

}  // namespace gd
