// Measures the search itself, by running it on a table that holds the time of every config.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "core/config.h"

namespace gd {

class TimeTable {
 public:
  // CSV with a column for each parameter, `time_ms`, and perhaps `strategy`: what `gemmdb tune --csv` writes.
  // A row with no time is a config that failed. `name` is for messages.
  static absl::StatusOr<TimeTable> parse(std::string_view text, std::string_view name);

  size_t size() const { return times_.size(); }

  // For each count of evaluations, the share of the best speed that a search has found by then, as the mean
  // over seeds. A search sees which configs exist, and only the times that it asks for.
  std::vector<double> replay(std::span<const size_t> evaluations, int seeds) const;

 private:
  // The least time after each evaluation.
  std::vector<double> search(size_t evaluations, uint64_t seed) const;

  std::vector<Strategy> strategies_;
  std::unordered_map<std::string, double> times_;  // by the config's text
  double best_ms_ = 0;
};

}  // namespace gd
