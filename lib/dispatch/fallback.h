// Makes a Plan of a Choice, or of the next best thing.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "dispatch/choose.h"

namespace gd {

// A config that passed its check can still fail, as when it needs more memory than is free, or more registers
// than a compiler grants. `choice` then becomes the untuned config that took its place, and says why.
absl::StatusOr<std::unique_ptr<Plan>> plan_or_fall_back(const Engine& engine, const Problem& problem,
                                                        const Strides& strides, Choice& choice);

}  // namespace gd
