// The processor that we run on: its instruction sets and caches.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/cpu/caches.h"
#include "backends/cpu/kernel_table.h"
#include "core/device.h"

namespace gd::cpu {

struct Machine : Caches {
  std::string_view isa;
  const KernelTable* kernels = nullptr;
  std::vector<const KernelSet*> sets;  // the table's, after those of any extensions

  int64_t lanes(DType type) const { return kernels->vector_bytes / size_of(type); }
  const SumRoutines& routines(DType sum_type) const { return kernels->routines[static_cast<int>(sum_type)]; }
};

// The machine with its widest instruction set up to `cap`, which may be empty.
absl::StatusOr<Machine> detect_machine(std::string_view cap);

Device describe(const Machine& machine);

}  // namespace gd::cpu
