// Native, ReshapedOnlyRHS, Reshaped and Dot: one nest of loops over cache-sized blocks.
#pragma once

#include <memory>

#include "backends/cpu/plan_basis.h"

namespace gd::cpu {

std::unique_ptr<Plan> make_blocked_plan(const PlanBasis& basis);

}  // namespace gd::cpu
