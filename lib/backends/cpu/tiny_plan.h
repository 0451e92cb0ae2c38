// Tiny: for products so small that finding their tiles would cost as much as computing them. The plan is the
// list of its microkernel calls.
#pragma once

#include <memory>

#include "backends/cpu/plan_basis.h"

namespace gd::cpu {

std::unique_ptr<Plan> make_tiny_plan(const PlanBasis& basis);

}  // namespace gd::cpu
