// GEMMDISPATCH_RECORD: counts and times a program's calls, problem by problem.
#pragma once

#include <memory>

#include "core/backend.h"
#include "dispatch/choose.h"

namespace gd {

// Whether GEMMDISPATCH_RECORD was set when this was first asked.
bool is_recording();

// The plan of that choice, with its runs recorded. Only such plans pay for recording. Needs is_recording().
std::unique_ptr<Plan> record_runs(std::unique_ptr<Plan> plan, const Engine& engine, const Problem& problem,
                                  const Strides& strides, const Choice& choice);

}  // namespace gd
