#include "tune_options.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "formats/config_list.h"
#include "tune/shipped_workloads.h"
#include "tuner.h"

namespace gd {
namespace {

template <class T>
absl::StatusOr<T> usable(absl::StatusOr<T> parsed) {
  return parsed.ok() ? std::move(parsed) : as_usage(parsed.status());
}

// Though neither may exist yet.
bool is_same_path(const std::string& one, const std::string& other) {
  return std::filesystem::weakly_canonical(std::filesystem::absolute(one)) ==
         std::filesystem::weakly_canonical(std::filesystem::absolute(other));
}

}  // namespace

Usage TuneOptions::usage() {
  Usage usage = {
      "tune",
      "Find and store the fastest config for each problem",
      {{"PROBLEM",
        "M,N,K,B,dtype[,word...], where a size may be a range such as 1..512; a CSV file of problems, or "
        "any file that `workload` reads; or one of " +
            shipped_workload_names(),
        &arguments},
       {"--device", "cpu, cuda[:N] or opencl[:N]", &device_, "DEVICE"},
       {"--budget",
        "The time for all problems together, such as 10s or 5m, spent where it can save the most; else 5s "
        "for each, or 30s in OpenCL",
        &budget_, "TIME"},
       {"--even", "Give each problem an equal share of the budget", &campaign.even},
       {"--dtype", "The type of problems that name none, and of shipped workloads", &dtype, "TYPE"},
       {"--threads", "The CPU threads to tune for; else GEMMDISPATCH_THREADS, else all", &tuner.threads, "N"},
       {.name = "--cache",
        .help = "Where a call finds its weights; else cold if the workload's do not fit in the CPU's cache",
        .target = &cache,
        .choices = {"warm", "cold"}},
       {"--stale", "Only the problems whose winners are stale; with no PROBLEM, all of those", &stale},
       {"--restart", "Begin again, though this campaign was left unfinished", &restart},
       {"--strategy", "Search only this strategy", &campaign.strategy, "NAME"},
       {"--exhaustive", "Time every config, or those that --param or --configs give", &exhaustive_},
       {"--param", "The values of one of the grid's parameters, as kc=64,128 or kc=all", &parameters_,
        "NAME=LIST"},
       {"--configs", "The grid as CSV: under a header of parameters, or in ARM's layout", &configs_, "FILE"},
       {"--csv", "Write a row for each config as it is measured", &progress.csv, "FILE"},
       {"--shard", "Tune only this part of the problems, into a file of its own", &shard_text_, "I/N"},
       {"--timeout", "On a GPU or in OpenCL, the time after which a config has hung; else a minute or more",
        &timeout_, "TIME"},
       {"--retry", "Try again the configs that crashed or hung in earlier campaigns", &tuner.retry},
       {"--verbose", "Print every config's time or failure", &progress.verbose}}};
  for (Option& option : slurm.options()) usage.options.push_back(std::move(option));
  return usage;
}

absl::Status TuneOptions::read(const CommonOptions& common) {
  if (arguments.empty() && !stale) return usage_error("give a PROBLEM, such as 64,64,64,1,f32, or --stale");
  if (tuner.threads < 0) return usage_error("--threads must not be negative");
  GD_RETURN_IF_ERROR(slurm.check());
  GD_ASSIGN_OR_RETURN(device, usable(parse_device_id(device_)));
  if (device.backend == "cuda" && cache == "warm")
    return usage_error("CUDA is always timed on cold operands");
  if (has_budget()) {
    GD_ASSIGN_OR_RETURN(campaign.budget_ms, parse_ms("--budget", budget_));
  }
  if (!timeout_.empty()) {
    GD_ASSIGN_OR_RETURN(tuner.timeout_ms, parse_ms("--timeout", timeout_));
  }
  if (!shard_text_.empty()) {
    GD_ASSIGN_OR_RETURN(shard, usable(parse_shard(shard_text_)));
  }
  std::vector<std::string> inputs = arguments;
  inputs.push_back(configs_);
  GD_RETURN_IF_ERROR(refuse_to_overwrite(progress.csv, inputs, common));
  if (shard && !progress.csv.empty()) progress.csv = shard_path(progress.csv, *shard);
  if (!progress.csv.empty() && is_same_path(progress.csv, written_path(common, shard)))
    return usage_error("--csv names the database");
  return read_grid();
}

absl::Status TuneOptions::read_grid() {
  if (!configs_.empty()) {
    if (!parameters_.empty()) return usage_error("give --param or --configs, not both");
    GD_ASSIGN_OR_RETURN(campaign.grid, read_config_list(configs_, campaign.strategy));
  } else if (exhaustive_ || !parameters_.empty()) {
    std::vector<Parameter>& axes = campaign.grid.emplace().parameters;
    for (const std::string& text : parameters_) {
      GD_ASSIGN_OR_RETURN(const Parameter axis, usable(parse_parameter(text)));
      if (std::ranges::count(axes, axis.name, &Parameter::name) > 0)
        return usage_error("--param gives " + axis.name + " twice");
      axes.push_back(axis);
    }
  }
  return absl::OkStatus();
}

std::string TuneOptions::identity(const Workload& workload) const {
  std::string text =
      absl::StrCat(to_string(device), " ", tuner.threads, " ", cache, " ", stale, " ", exhaustive_, " ",
                   campaign.strategy, " ", absl::StrJoin(parameters_, " "), " ", format_workload(workload));
  if (campaign.grid) {
    for (const Config& config : campaign.grid->configs) text += to_string(config);
  }
  return text;
}

}  // namespace gd
