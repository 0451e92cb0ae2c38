#pragma once

#include <functional>

#include "backends/cuda/method.h"
#include "backends/cuda/strategies/padding.h"

namespace gd::cuda {

// Runs a call panel by panel: copies in what `rules` says, runs the plan that `plan_inner` made for that
// kind of panel, and brings the result out.
PlanOrError make_padded_plan(const Gpu& gpu, const Call& call, const PaddingRules& rules, const Extent& full,
                             const std::function<PlanOrError(const Call&)>& plan_inner);

}  // namespace gd::cuda
