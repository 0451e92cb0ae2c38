// gemmdb workload: one list of problems, with their calls, from traces, logs and other lists.

#include "workload.h"

#include <iostream>

#include "command.h"
#include "core/status.h"
#include "formats/workload_file.h"
#include "json.h"
#include "report/text_table.h"
#include "store/file.h"
#include "tune/shipped_workloads.h"

namespace gd {
namespace {

class WorkloadCommand : public Command {
 public:
  Usage usage() override {
    return {
        "workload",
        "List the GEMMs of traces, TunableOp files and MKL, oneDNN or cuBLASLt logs",
        {{.name = "FILE",
          .help = "Any of those, CSV files of problems, or shipped workloads: " + shipped_workload_names(),
          .target = &paths_,
          .required = true},
         {"-o,--output", "Write the CSV to this file", &output_, "FILE"},
         {"--dtype", "The type of problems that name none", &dtype_, "TYPE"}}};
  }

  absl::Status run(const CommonOptions& common) override {
    GD_RETURN_IF_ERROR(refuse_to_overwrite(output_, paths_, common));
    GD_ASSIGN_OR_RETURN(Workload workload, load_workload(paths_, dtype_));
    std::ranges::stable_sort(workload, std::greater(),
                             [](const WorkloadItem& item) { return item.problem.flops() * item.calls; });
    const std::string csv = format_workload(workload);
    Json rows = Json::array();
    for (const WorkloadItem& item : workload) {
      if (common.json) rows.push_back({{"problem", to_string(item.problem)}, {"calls", item.calls}});
    }
    if (!output_.empty()) GD_RETURN_IF_ERROR(write_file(output_, csv));
    if (common.json) {
      print_json(rows);
    } else {
      std::cout << (output_.empty()
                        ? csv
                        : "Wrote " + count_of(workload.size(), "problem") + " to " + output_ + ".\n");
    }
    return absl::OkStatus();
  }

 private:
  std::vector<std::string> paths_;
  std::string output_;
  std::string dtype_;
};

}  // namespace

absl::StatusOr<Workload> load_workload(const std::vector<std::string>& arguments, const std::string& dtype) {
  const auto warn = [](const std::string& text) { std::cerr << "warning: " << printable(text) << '\n'; };
  const absl::StatusOr<Workload> workload = read_workload(arguments, dtype, any_workload_file(warn));
  if (absl::IsInvalidArgument(workload.status())) return as_usage(workload.status());
  GD_RETURN_IF_ERROR(workload.status());
  return merge_workload(*workload);
}

std::unique_ptr<Command> make_workload_command() { return std::make_unique<WorkloadCommand>(); }

}  // namespace gd
