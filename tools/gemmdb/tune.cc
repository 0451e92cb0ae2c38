// gemmdb tune: searches for each problem's fastest config, and stores it.

#include <cmath>
#include <filesystem>
#include <iostream>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "command.h"
#include "core/status.h"
#include "formats/config_list.h"
#include "report/text_table.h"
#include "slurm.h"
#include "tune/campaign.h"
#include "tune/shipped_workloads.h"
#include "tune_progress.h"
#include "tune_results.h"
#include "tuner.h"
#include "workload.h"

namespace gd {
namespace {

constexpr double kDefaultMsPerProblem = 5000;
constexpr double kCompilingMsPerProblem = 30000;

class TuneCommand : public Command {
 public:
  Usage usage() override {
    Usage usage = {
        "tune",
        "Find and store the fastest config for each problem",
        {{"PROBLEM",
          "M,N,K,B,dtype[,word...], where a size may be a range such as 1..512; a CSV file of problems, or "
          "any "
          "file that `workload` reads; or one of " +
              shipped_workload_names(),
          &arguments_},
         {"--device", "cpu, cuda[:N] or opencl[:N]", &device_, "DEVICE"},
         {"--budget",
          "The time for all problems together, such as 10s or 5m, spent where it can save the most; else 5s "
          "for "
          "each, or 30s in OpenCL",
          &budget_, "TIME"},
         {"--even", "Give each problem an equal share of the budget", &campaign_.even},
         {"--dtype", "The type of problems that name none, and of shipped workloads", &dtype_, "TYPE"},
         {"--threads", "The CPU threads to tune for; else GEMMDISPATCH_THREADS, else all", &tuner_.threads,
          "N"},
         {.name = "--cache",
          .help = "Where a call finds its weights; else cold if the workload's do not fit in the CPU's cache",
          .target = &cache_,
          .choices = {"warm", "cold"}},
         {"--stale", "Only the problems whose winners are stale; with no PROBLEM, all of those", &stale_},
         {"--restart", "Begin again, though this campaign was left unfinished", &restart_},
         {"--strategy", "Search only this strategy", &campaign_.strategy, "NAME"},
         {"--exhaustive", "Time every config, or those that --param or --configs give", &exhaustive_},
         {"--param", "The values of one of the grid's parameters, as kc=64,128 or kc=all", &parameters_,
          "NAME=LIST"},
         {"--configs", "The grid as CSV: under a header of parameters, or in ARM's layout", &configs_,
          "FILE"},
         {"--csv", "Write a row for each config as it is measured", &progress_.csv, "FILE"},
         {"--shard", "Tune only this part of the problems, into a file of its own", &shard_text_, "I/N"},
         {"--timeout", "On a GPU or in OpenCL, the time after which a config has hung; else a minute or more",
          &timeout_, "TIME"},
         {"--retry", "Try again the configs that crashed or hung in earlier campaigns", &tuner_.retry},
         {"--verbose", "Print every config's time or failure", &progress_.verbose}}};
    for (Option& option : slurm_.options()) usage.options.push_back(std::move(option));
    return usage;
  }

  absl::Status run(const CommonOptions& common) override {
    const Elapsed elapsed;
    GD_RETURN_IF_ERROR(read_options(common));
    GD_ASSIGN_OR_RETURN(Workload workload, load_workload(arguments_, dtype_));
    if (slurm_.wanted) {
      restart_ = false;  // its shards begin anew anyway, and a requeued one must resume
      return submit_campaign(slurm_, workload, usage(), common);
    }
    const std::string database = written_path(common, shard_), identity = identity_of(workload);
    Journal earlier(database, identity);
    if (restart_) earlier.discard();

    // After a crash or a hang, a new process goes on from here.
    GD_ASSIGN_OR_RETURN(const Supervisor supervisor, supervise(id_));
    GD_ASSIGN_OR_RETURN(const std::unique_ptr<Tuner> tuner,
                        open_tuner(id_, common, supervisor, tuner_, shard_));
    GD_RETURN_IF_ERROR(select_problems(*tuner, workload));
    if (budget_.empty()) {
      const double each_ms = tuner->engine().compiles() ? kCompilingMsPerProblem : kDefaultMsPerProblem;
      campaign_.budget_ms = campaign_.grid ? INFINITY : each_ms * workload.size();
      campaign_.even = true;
    }
    double carried_ms = earlier.spent_ms() < campaign_.budget_ms ? earlier.spent_ms() : 0;
    for (const Supervisor::Casualty& casualty : supervisor.casualties()) carried_ms -= casualty.lost_ms;
    campaign_.spent_ms = [&] { return carried_ms + elapsed.ms(); };

    Journal journal(database, identity);  // with what any dead process added
    TuneProgress progress(tuner->engine(), workload, progress_);
    CampaignResult result = run_campaign(*tuner, workload, campaign_, journal, progress);
    result.status.Update(print_results(result.outcomes, common.json));
    return result.status;
  }

 private:
  absl::Status read_options(const CommonOptions& common) {
    if (arguments_.empty() && !stale_)
      return usage_error("give a PROBLEM, such as 64,64,64,1,f32, or --stale");
    if (tuner_.threads < 0) return usage_error("--threads must not be negative");
    GD_RETURN_IF_ERROR(slurm_.check());
    GD_ASSIGN_OR_RETURN(id_, usable(parse_device_id(device_)));
    if (id_.backend == "cuda" && cache_ == "warm")
      return usage_error("CUDA is always timed on cold operands");
    if (!budget_.empty()) {
      GD_ASSIGN_OR_RETURN(campaign_.budget_ms, parse_ms("--budget", budget_));
    }
    if (!timeout_.empty()) {
      GD_ASSIGN_OR_RETURN(tuner_.timeout_ms, parse_ms("--timeout", timeout_));
    }
    if (!shard_text_.empty()) {
      GD_ASSIGN_OR_RETURN(shard_, usable(parse_shard(shard_text_)));
    }
    std::vector<std::string> inputs = arguments_;
    inputs.push_back(configs_);
    GD_RETURN_IF_ERROR(refuse_to_overwrite(progress_.csv, inputs, common));
    if (shard_ && !progress_.csv.empty()) progress_.csv = shard_path(progress_.csv, *shard_);
    if (!progress_.csv.empty() && is_same_path(progress_.csv, written_path(common, shard_)))
      return usage_error("--csv names the database");
    return read_grid();
  }

  template <class T>
  static absl::StatusOr<T> usable(absl::StatusOr<T> parsed) {
    return parsed.ok() ? std::move(parsed) : as_usage(parsed.status());
  }

  // Though neither may exist yet.
  static bool is_same_path(const std::string& one, const std::string& other) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(one)) ==
           std::filesystem::weakly_canonical(std::filesystem::absolute(other));
  }

  absl::Status read_grid() {
    if (!configs_.empty()) {
      if (!parameters_.empty()) return usage_error("give --param or --configs, not both");
      GD_ASSIGN_OR_RETURN(campaign_.grid, read_config_list(configs_, campaign_.strategy));
    } else if (exhaustive_ || !parameters_.empty()) {
      std::vector<Parameter>& axes = campaign_.grid.emplace().parameters;
      for (const std::string& text : parameters_) {
        GD_ASSIGN_OR_RETURN(const Parameter axis, usable(parse_parameter(text)));
        if (std::ranges::count(axes, axis.name, &Parameter::name) > 0)
          return usage_error("--param gives " + axis.name + " twice");
        axes.push_back(axis);
      }
    }
    return absl::OkStatus();
  }

  // All that decides what is measured. A rerun with another budget is the same campaign.
  std::string identity_of(const Workload& workload) const {
    std::string identity = absl::StrCat(to_string(id_), " ", tuner_.threads, " ", cache_, " ", stale_, " ",
                                        exhaustive_, " ", campaign_.strategy, " ",
                                        absl::StrJoin(parameters_, " "), " ", format_workload(workload));
    if (campaign_.grid) {
      for (const Config& config : campaign_.grid->configs) identity += to_string(config);
    }
    return identity;
  }

  // Whether weights are cold depends on the whole workload, so that is settled before a part is taken.
  absl::Status select_problems(const Tuner& tuner, Workload& workload) const {
    if (id_.backend == "cpu") mark_cold(workload, last_cache_bytes());
    if (stale_) GD_RETURN_IF_ERROR(keep_stale(tuner, workload));
    for (WorkloadItem& item : workload) item.cold = cache_.empty() ? item.cold : cache_ == "cold";
    if (shard_) workload = take_shard(workload, *shard_);
    return absl::OkStatus();
  }

  absl::Status keep_stale(const Tuner& tuner, Workload& workload) const {
    GD_ASSIGN_OR_RETURN(const Tuner::Stale stale, tuner.stale());
    std::set<std::string> keys;
    for (const WorkloadItem& item : stale.problems) keys.insert(to_string(item.problem));
    if (arguments_.empty()) workload = stale.problems;
    std::erase_if(workload,
                  [&](const WorkloadItem& item) { return !keys.contains(to_string(item.problem)); });
    std::cerr << count_of(workload.size(), "stale winner") << " to renew";
    if (stale.at_other_threads > 0)
      std::cerr << "; " << stale.at_other_threads << " more need another --threads";
    std::cerr << ".\n";
    return absl::OkStatus();
  }

  // As typed.
  std::vector<std::string> arguments_, parameters_;
  std::string device_ = "cpu";
  std::string budget_, dtype_, cache_, configs_, shard_text_, timeout_;
  bool stale_ = false, restart_ = false, exhaustive_ = false;

  DeviceId id_;
  std::optional<Shard> shard_;
  SlurmOptions slurm_;
  TunerOptions tuner_;
  CampaignOptions campaign_;
  TuneProgress::Options progress_;
};

}  // namespace

std::unique_ptr<Command> make_tune_command() { return std::make_unique<TuneCommand>(); }

}  // namespace gd
