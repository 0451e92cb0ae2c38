// The files of db/workloads, built in.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "tune/workload.h"

namespace gd {

// `name` is a file's, without `.csv`; `deepbench` takes every `deepbench-...`. A `dtype` replaces the types
// of the rows. NotFound if there is no such name.
absl::StatusOr<Workload> shipped_workload(const std::string& name, std::string_view dtype);

// `bert, cpu-packed, ...`
std::string shipped_workload_names();

}  // namespace gd
