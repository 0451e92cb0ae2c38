// Configs as rows of CSV, with a column for each parameter.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/config.h"
#include "store/csv.h"

namespace gd {

class ConfigColumns {
 public:
  // Every column is a parameter, but for `strategy` and those of a result: problem, time_ms, gflops, failure.
  explicit ConfigColumns(const CsvRow& header);

  // `strategy` serves a row that names none. An empty cell leaves its parameter out.
  absl::StatusOr<Config> read(const CsvRow& row, const std::string& strategy) const;

 private:
  std::optional<size_t> strategy_;
  std::vector<std::pair<std::string, size_t>> parameters_;
};

}  // namespace gd
