// What `tune` prints when it is done.
#pragma once

#include <vector>

#include "tune/campaign.h"

namespace gd {

// The gain of each tuned problem, and of the workload. Fails if some problem was not tuned, and says why.
absl::Status print_results(const std::vector<TuningOutcome>& outcomes, bool as_json);

}  // namespace gd
