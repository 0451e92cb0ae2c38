#pragma once

#include <optional>

#include "backends/cpu/blocking.h"
#include "backends/cpu/weights.h"
#include "backends/cpu/workers.h"

namespace gd::cpu {

// What every kind of plan is made from.
struct PlanBasis {
  const Machine* machine = nullptr;
  Workers workers;
  Product product;
  Schedule schedule;
  Blocking blocking;
  std::optional<WeightsLayout> weights;  // if B is packed
  bool brief = false;                    // see run_on_pool
  bool lengthy = false;  // it has several tasks, which take so long that it pays to even them out
};

}  // namespace gd::cpu
