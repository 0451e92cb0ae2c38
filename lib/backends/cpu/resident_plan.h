// Resident: for a K so short that B waits in registers. One kernel call covers a task's whole share.
#pragma once

#include <memory>

#include "backends/cpu/plan_basis.h"

namespace gd::cpu {

// derive_blocking's part for this strategy. `nr` is the width of a vector, and `mr` the rows of C in one.
const char* derive_resident(const Machine& machine, const Product& product, const Schedule& schedule,
                            Blocking& blocking);

std::unique_ptr<Plan> make_resident_plan(const PlanBasis& basis);

}  // namespace gd::cpu
