#include "tune/shipped_workloads.h"

#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "core/status.h"

namespace gd {
namespace {

struct File {
  std::string_view file_name;
  std::string_view text;

  std::string name() const { return std::string(file_name.substr(0, file_name.rfind('.'))); }
};

constexpr File kFiles[] = {
#include "workloads.inc"
};

// The name of all the files that begin with it.
constexpr char kInParts[] = "deepbench";

absl::Status change_type(Problem& problem, DType type) {
  const Problem plain = make_problem(1, 1, 1, 1, type);
  problem.a_type = plain.a_type;
  problem.b_type = plain.b_type;
  problem.out_type = plain.out_type;
  if (is_integer(plain.out_type)) {  // which takes no epilogue
    problem.bias = Bias::kNone;
    problem.activation = Activation::kNone;
  }
  return validate(problem);
}

}  // namespace

absl::StatusOr<Workload> shipped_workload(const std::string& name, std::string_view dtype) {
  Workload workload;
  for (const File& file : kFiles) {
    const bool is_part = absl::EqualsIgnoreCase(name, kInParts) && file.file_name.starts_with(kInParts);
    if (!is_part && !absl::EqualsIgnoreCase(name, file.name())) continue;
    GD_ASSIGN_OR_RETURN(const Workload part, parse_workload(file.text, file.file_name, ""));
    workload.insert(workload.end(), part.begin(), part.end());
  }
  if (workload.empty()) return absl::NotFoundError("no workload is named " + name);
  if (dtype.empty()) return workload;
  GD_ASSIGN_OR_RETURN(const DType type, parse_dtype(dtype));
  for (WorkloadItem& item : workload) GD_RETURN_IF_ERROR(change_type(item.problem, type));
  return workload;
}

std::string shipped_workload_names() {
  std::set<std::string> names = {kInParts};
  for (const File& file : kFiles) names.insert(file.name());
  return absl::StrJoin(names, ", ");
}

}  // namespace gd
