// gemmdb import: other tuners' result files into the database.

#include "formats/import.h"

#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "command.h"
#include "contest.h"
#include "core/status.h"
#include "device_option.h"
#include "json.h"
#include "report/text_table.h"

namespace gd {
namespace {

void print_text(const Import& import, const CommitCounts& counts) {
  const auto append_device = [](std::string* out, const Device& device) {
    *out += printable(describe(device));
  };
  absl::PrintF("Imported %s for %s", count_of(counts.added, "run"),
               absl::StrJoin(import.batch.devices(), ", ", append_device));
  if (counts.known > 0) absl::PrintF("; %d already known", counts.known);
  if (counts.reranked > 0)
    absl::PrintF("; %d already known, now ranked by the new statistic", counts.reranked);
  if (!import.skipped.empty()) absl::PrintF("; skipped %s", count_of(import.skipped.size(), "file"));
  absl::PrintF(".\n");
}

Json to_json(const std::vector<SkippedFile>& files) {
  Json skipped = Json::array();
  for (const auto& [path, reason] : files) skipped.push_back({{"file", path}, {"reason", reason}});
  return skipped;
}

Json to_json(const Import& import, const CommitCounts& counts) {
  Json devices = Json::array();
  for (const Device& device : import.batch.devices()) devices.push_back(device.name);
  return {{"imported", counts.added},           {"already_known", counts.known},
          {"reranked", counts.reranked},        {"devices", std::move(devices)},
          {"skipped", to_json(import.skipped)}, {"skipped_parts", to_json(import.skipped_parts)},
          {"other_files", import.other_files}};
}

class ImportCommand : public Command {
 public:
  Usage usage() override {
    return {"import",
            "Store the results of ARM's tuner, CLBlast, Kernel Tuner, TunableOp, onnx2code or nsight-python, "
            "or a table of winners",
            {{.name = "PATH",
              .help = "Result files, or folders to search at any depth",
              .target = &paths_,
              .required = true},
             {"--device", "The device that they ran on: opencl[:N] or a name; else as the files name it",
              &device_, "NAME"},
             {"--problem", "M,N,K,B,dtype[,word...] for the files that name none", &problem_, "PROBLEM"},
             {"--trust", "With --device opencl, use the winners without timing them against our default",
              &trust_},
             {.name = "--stat",
              .help = "What ranks a run, of each kernel's samples",
              .target = &options_.statistic,
              .choices = {"mean", "min"}}}};
  }

  absl::Status run(const CommonOptions& common) override {
    const absl::StatusOr<DeviceId> id = parse_device_id(device_);
    const bool contests = id.ok() && id->backend == "opencl" && !trust_;
    if (trust_ && device_.empty()) return usage_error("--trust needs the --device that the results are for");
    if (!problem_.empty()) {
      const absl::StatusOr<Problem> problem = parse_problem(problem_);
      GD_RETURN_IF_ERROR(as_usage(problem.status()));
      options_.problem = *problem;
    }
    GD_ASSIGN_OR_RETURN(Supervisor supervisor, contests ? supervise(*id) : Supervisor());
    GD_RETURN_IF_ERROR(resolve_device(common));
    GD_ASSIGN_OR_RETURN(const Import import, read_results(paths_, options_));
    for (const auto& [path, reason] : import.skipped)
      std::cerr << printable(absl::StrFormat("skipped %s: %s", path, reason)) + '\n';
    for (const auto& [path, reason] : import.skipped_parts)
      std::cerr << printable(absl::StrFormat("skipped in %s: %s", path, reason)) + '\n';
    if (import.batch.rows().empty()) {
      return absl::NotFoundError(absl::StrFormat("nothing to import: %s skipped, and %s of no known tuner",
                                                 count_of(import.skipped.size(), "result file"),
                                                 count_of(import.other_files, "file")));
    }

    // First, so that an interruption leaves no imported winner to run untimed.
    Json verdicts = Json::array();
    if (contests) {
      GD_ASSIGN_OR_RETURN(verdicts, hold_contests(import.batch, *id, common, supervisor));
    }
    GD_ASSIGN_OR_RETURN(Database database, common.open_for_writing());
    GD_ASSIGN_OR_RETURN(const CommitCounts counts, database.commit(import.batch));
    if (counts.unlike > 0) {
      absl::FPrintF(stderr,
                    "warning: this device has %s ranked by another statistic; to compare fairly, import all "
                    "its results with one --stat\n",
                    count_of(counts.unlike, "earlier run"));
    }
    if (common.json) {
      Json object = to_json(import, counts);
      if (contests) object["contests"] = std::move(verdicts);
      print_json(object);
    } else {
      print_text(import, counts);
    }
    return absl::OkStatus();
  }

 private:
  // Also refuses a bad database before any result is read.
  absl::Status resolve_device(const CommonOptions& common) {
    absl::StatusOr<Database> database = common.open_for_reading();
    if (absl::IsNotFound(database.status())) database = Database::in_memory();
    if (!database.ok() || device_.empty()) return database.status();

    const absl::StatusOr<std::vector<Device>> devices = find_devices(device_, *database);
    if (absl::IsNotFound(devices.status())) {
      options_.device = Device{.name = device_};
      return absl::OkStatus();
    }
    GD_RETURN_IF_ERROR(devices.status());
    if (devices->size() > 1)
      return usage_error(
          absl::StrFormat("%d devices are named '%s': choose another name", devices->size(), device_));
    options_.device = devices->front();
    return absl::OkStatus();
  }

  std::vector<std::string> paths_;
  std::string device_;
  std::string problem_;
  bool trust_ = false;
  ImportOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_import_command() { return std::make_unique<ImportCommand>(); }

}  // namespace gd
