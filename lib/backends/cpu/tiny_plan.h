// Tiny: for products so small that finding their tiles would cost as much as computing them. The plan is the
// list of its microkernel calls.
#pragma once

#include <memory>

#include "backends/cpu/plan_basis.h"

namespace gd::cpu {

// Tiny itself, and any other strategy whose schedule comes to one block of each item, which needs only
// its kernels and at most a small copy of B.
bool runs_as_tiny(const Product& product, const Schedule& schedule, const Blocking& blocking);

std::unique_ptr<Plan> make_tiny_plan(const PlanBasis& basis);

}  // namespace gd::cpu
