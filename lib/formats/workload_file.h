// Workloads from every kind of file that lists GEMMs.
#pragma once

#include <functional>
#include <string>

#include "tune/workload.h"

namespace gd {

// For read_workload. It tells by content between a trace, a library's log, a TunableOp file and our CSV, any
// of them gzipped. `warn` hears of the calls that are left out.
WorkloadReader any_workload_file(std::function<void(const std::string&)> warn);

// One item for each problem, with its calls summed, in the order of their first mention.
Workload merge_workload(const Workload& workload);

}  // namespace gd
