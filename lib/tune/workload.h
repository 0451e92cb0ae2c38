// Lists of problems, from the command line and from CSV files.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/problem.h"

namespace gd {

struct WorkloadItem {
  Problem problem;
  std::string group;  // from the `class` column; may be empty
  int64_t calls = 1;
  double time_ms = 0;  // of all its calls, as recorded; 0 if unknown
  int64_t copies = 1;  // how many different B the calls read, as one for each layer; 0 if B is no weight
  bool cold = false;   // a call finds B outside the caches

  // Takes in more calls of the same problem.
  void add(const WorkloadItem& more);
};

using Workload = std::vector<WorkloadItem>;

// Takes bare `M,N,K[,B[,dtype[,word...]]]` lines, or columns under a header that names M, N and K, or
// `problem`. A size may be a range. `dtype` serves the rows that name no type. `name` is for messages.
absl::StatusOr<Workload> parse_workload(std::string_view text, std::string_view name, std::string_view dtype);

// CSV that reads back the same, but for the groups.
std::string format_workload(const Workload& workload);

inline constexpr size_t kMaxWorkloadBytes = size_t{64} << 20;

using WorkloadReader =
    std::function<absl::StatusOr<Workload>(const std::string& path, std::string_view dtype)>;
absl::StatusOr<Workload> read_workload_csv(const std::string& path, std::string_view dtype);

// Each argument is a file, or else a problem or a shipped workload's name. A problem that is mistyped is
// InvalidArgument, and any fault in a file is FailedPrecondition.
absl::StatusOr<Workload> read_workload(std::span<const std::string> arguments, std::string_view dtype,
                                       const WorkloadReader& read = read_workload_csv);

}  // namespace gd
