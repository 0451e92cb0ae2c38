// The options that `summary` and `export` share.
#pragma once

#include <string>
#include <vector>

#include "command.h"
#include "report/summary.h"

namespace gd {

struct SummaryOptions {
  std::string device;
  double tolerance_ms = kDefaultToleranceMs;

  std::vector<Option> options();
  absl::StatusOr<Summary> summarize(const CommonOptions& common) const;
};

}  // namespace gd
