// Holds any Engine to the contract in core/backend.h.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/backend.h"
#include "support/cases.h"

namespace gd::testing {

struct ConformanceOptions {
  uint64_t seed = 1;
  int64_t first_case = 0;
  int64_t cases = cases_per_cycle();
  int64_t step = 1;  // between cases, where compiling kernels for them all would take too long
  int64_t max_work = int64_t{1} << 26;  // multiply-adds in a case
  int max_configs = 12;                 // for a case, beyond the default and one of each strategy
  bool host_memory = false;             // the engine takes any host pointer, so pages can guard the operands
  bool verbose = false;                 // names each run on standard error before it starts

  // These, changed by GEMMDISPATCH_TEST_SCALE (times the cases), _SEED, _CASE (that one alone) and _VERBOSE.
  ConformanceOptions with_environment() const;
};

struct ConformanceReport {
  int64_t runs = 0;                           // one config on one case
  int64_t unimplemented = 0;                  // cases that the engine declined
  std::map<std::string, int64_t> strategies;  // runs of each that the engine named
  std::map<std::string, int64_t> types;       // cases run, by `types_of`
  std::map<std::string, int64_t> features;    // cases run, by word: bias, relu, packed...
  int64_t failed = 0;
  std::vector<std::string> failures;  // the first few of each strategy
};

// Each config must give every element within its bound, write nothing else, and repeat its bits with and
// without the caller's workspace. NaN and infinity must reach what they are factors of, and nothing else.
// A failure does not end the run unless the device stops answering.
ConformanceReport run_conformance(const Engine& engine, const ConformanceOptions& options);

// The counts, then the failures.
std::string to_string(const ConformanceReport& report);

}  // namespace gd::testing
