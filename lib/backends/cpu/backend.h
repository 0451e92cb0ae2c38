// The CPU back end. docs/cpu.md describes its strategies and their parameters.
#pragma once

#include <string>
#include <vector>

#include "core/backend.h"

namespace gd::cpu {

const Backend& backend();

// The values of EngineOptions::isa that this machine can run, the widest first.
std::vector<std::string> instruction_sets();

}  // namespace gd::cpu
