// Shuffle: for dense operands that each fit one vector. A vector takes as many items of a batch as it can
// hold or, if there is one item, as many of its rows.
#pragma once

#include <memory>

#include "backends/cpu/plan_basis.h"

namespace gd::cpu {

// derive_blocking's part for this strategy. It sets mr to the items or rows that one vector takes.
const char* derive_shuffle(const Machine& machine, const Product& product, const Schedule& schedule,
                           Blocking& blocking);

std::unique_ptr<Plan> make_shuffle_plan(const PlanBasis& basis);

}  // namespace gd::cpu
