// Moves results between databases.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "store/database.h"

namespace gd {

struct MergeCounts {
  CommitCounts runs;
  int64_t unreadable = 0;  // runs that this release cannot parse or would not store, which are left out
};

// Adds the files' runs and failures to `into`. The result depends on neither their order nor their grouping,
// and nothing is written until all have been read.
//
// Where another tuner's runs on one device are ranked by different statistics, all come to be ranked by the
// first of mean, median and min that any of them has.
absl::StatusOr<MergeCounts> merge_databases(std::span<const std::string> paths, Database& into);

// Copies these winners of `from`, each with the run that made it.
absl::Status copy_winners(const Database& from, std::span<const DeviceWinners> winners, Database& into);

}  // namespace gd
