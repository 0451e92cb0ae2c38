// What other tuners' results suggest for our own kernels.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "store/database.h"

namespace gd {

// The few fastest imported configs for this problem and device that the engine can run, once the parameters
// that it lacks are dropped and those that they lack are taken from its own best guess.
absl::StatusOr<std::vector<Config>> imported_hints(const Engine& engine, const Database& database,
                                                   const Problem& problem);

}  // namespace gd
