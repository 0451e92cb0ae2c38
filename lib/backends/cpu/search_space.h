// The schedules worth considering for a product: a short list for the cost model, and ranges for the tuner.
#pragma once

#include <vector>

#include "backends/cpu/blocking.h"
#include "core/config.h"

namespace gd::cpu {

struct Candidate {
  Schedule schedule;
  double cycles;
};

// Valid schedules, the cheapest first. `wide` adds the tiles that look second best.
std::vector<Candidate> rank_schedules(const Machine& machine, int threads, const Product& product, bool wide);

std::vector<Strategy> list_strategies(const Machine& machine, int threads, const Product& product);

}  // namespace gd::cpu
