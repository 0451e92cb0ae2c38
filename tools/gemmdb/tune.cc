// gemmdb tune: searches for each problem's fastest config, and stores it.

#include <cmath>
#include <iostream>

#include "absl/strings/str_format.h"
#include "command.h"
#include "core/status.h"
#include "json.h"
#include "report/text_table.h"
#include "slurm.h"
#include "store/location.h"
#include "tune/shard.h"
#include "tune/timing.h"
#include "tuner.h"
#include "workload.h"

namespace gd {
namespace {

constexpr double kDefaultMsPerProblem = 5000;
constexpr double kCompilingMsPerProblem = 30000;  // OpenCL compiles each candidate

// What is printed of one problem: its JSON object, and its row of the table.
Json summarise(const SearchResult& result) {
  const Measurement& winner = result.measurements[result.winner];
  const double speed = gflops(winner.problem, winner.time_ms);
  Json object = {{"device", winner.device.name},
                 {"backend", winner.device.backend},
                 {"problem", to_string(winner.problem)}};
  object.update(config_json(winner.config));
  object["time_ms"] = winner.time_ms;
  object["gflops"] = speed;
  object["default_ms"] = result.default_ms > 0 ? Json(result.default_ms) : Json();
  object["configs_timed"] = result.measurements.size();
  object["configs_failed"] = result.failures.size();
  object["failures"] = Json::array();
  for (const Failure& failure : result.failures) {
    object["failures"].push_back({{"config", failure.config}, {"reason", failure.reason}});
  }
  const std::vector<std::string> row = {
      to_string(winner.problem), format_figure(winner.time_ms), format_figure(speed),
      result.default_ms > 0 ? absl::StrFormat("%.2fx", result.default_ms / winner.time_ms) : "-",
      to_string(winner.config)};
  return {{"object", std::move(object)}, {"row", row}};
}

// Takes a note for each problem, which is null if it was not tuned. Gives the number that were.
size_t print_summaries(const std::vector<std::string>& notes, bool as_json) {
  Json objects = Json::array();
  TextTable table({"problem", ">ms", ">GFLOP/s", ">over default", "config"});
  for (const std::string& note : notes) {
    const Json summary = Json::parse(note);
    if (summary.is_null()) continue;
    objects.push_back(summary["object"]);
    table.add(summary["row"].get<std::vector<std::string>>());
  }
  if (as_json) {
    print_json(objects);
  } else if (!objects.empty()) {
    std::cout << table.str();
  }
  return objects.size();
}

class TuneCommand : public Command {
 public:
  Usage usage() override {
    Usage usage = {
        "tune",
        "Find and store the fastest config for each problem",
        {{.name = "PROBLEM",
          .help = "M,N,K,B,dtype[,word...], a CSV file of problems, or any file that `workload` reads",
          .target = &arguments_,
          .required = true},
         {"--device", "cpu, cuda[:N] or opencl[:N]", &device_, "DEVICE"},
         {"--budget",
          "The time for all problems together, such as 10s or 5m; else 5s for each, or 30s in OpenCL",
          &budget_, "TIME"},
         {"--dtype", "The type of problems that name none", &dtype_, "TYPE"},
         {"--threads", "The CPU threads to tune for; else GEMMDISPATCH_THREADS, else all", &options_.threads,
          "N"},
         {"--timeout", "On a GPU or in OpenCL, the time after which a config has hung; else a minute or more",
          &timeout_, "TIME"},
         {"--shard", "Tune only this part of the problems, into a file of its own", &shard_, "I/N"},
         {"--retry", "Try again the configs that crashed or hung in earlier campaigns", &options_.retry},
         {"--verbose", "Print every config's time or failure", &verbose_}}};
    for (Option& option : slurm_.options()) usage.options.push_back(std::move(option));
    return usage;
  }

  absl::Status run(const CommonOptions& common) override {
    const Elapsed elapsed;
    GD_ASSIGN_OR_RETURN(Workload problems, load_workload(arguments_, dtype_));
    CommonOptions written = common;
    if (!shard_.empty()) {
      const absl::StatusOr<Shard> shard = parse_shard(shard_);
      GD_RETURN_IF_ERROR(as_usage(shard.status()));
      problems = take_shard(problems, *shard);
      written.db = shard_path(locate_database(common.db).path, *shard);
    }
    if (options_.threads < 0) return usage_error("--threads must not be negative");
    const absl::StatusOr<DeviceId> id = parse_device_id(device_);
    if (!id.ok()) return usage_error(std::string(id.status().message()));
    double budget_ms =
        (id->backend == "opencl" ? kCompilingMsPerProblem : kDefaultMsPerProblem) * problems.size();
    if (!budget_.empty()) {
      GD_ASSIGN_OR_RETURN(budget_ms, parse_ms("--budget", budget_));
    }
    if (!timeout_.empty()) {
      GD_ASSIGN_OR_RETURN(options_.timeout_ms, parse_ms("--timeout", timeout_));
    }

    GD_RETURN_IF_ERROR(slurm_.check());
    if (slurm_.wanted) return submit_campaign(slurm_, problems, usage(), common);

    // After a crash or a hang, a new process goes on from here.
    GD_ASSIGN_OR_RETURN(Supervisor supervisor, supervise(*id));
    GD_ASSIGN_OR_RETURN(const std::unique_ptr<Tuner> tuner, Tuner::open(*id, written, supervisor, options_));
    for (const Supervisor::Casualty& casualty : supervisor.casualties()) budget_ms += casualty.lost_ms;

    absl::Status status;
    const size_t first = supervisor.notes().size();
    size_t begun = first;
    for (; begun < problems.size() && status.ok() && (begun == first || elapsed.ms() < budget_ms); ++begun) {
      const Problem& problem = problems[begun].problem;
      std::cerr << absl::StrFormat("[%d/%d] %s\n", begun + 1, problems.size(), to_string(problem));
      // Time that one problem leaves over goes to the rest.
      const double share_ms = (budget_ms - elapsed.ms()) / static_cast<double>(problems.size() - begun);
      const absl::StatusOr<SearchResult> result = tune(*tuner, problem, share_ms);
      if (result.ok()) {
        status = tuner->commit(*result);
      } else {
        std::cerr << "  not tuned: " << result.status().message() << '\n';
      }
      const Json summary = result.ok() && status.ok() ? summarise(*result) : Json();
      supervisor.keep(summary.dump(-1, ' ', false, Json::error_handler_t::replace));
    }

    const size_t tuned = print_summaries(supervisor.notes(), common.json);
    if (!status.ok() || tuned == problems.size()) return status;
    return absl::AbortedError(absl::StrFormat(
        "%d of %d problems were not tuned%s", problems.size() - tuned, problems.size(),
        begun < problems.size()
            ? absl::StrFormat("; --budget ran out before the last %d", problems.size() - begun)
            : ""));
  }

 private:
  absl::StatusOr<SearchResult> tune(Tuner& tuner, const Problem& problem, double budget_ms) const {
    const Elapsed elapsed;
    double shown_ms = INFINITY;
    const auto observe = [&](Stage stage, const Config& config, const absl::StatusOr<double>& ms) {
      const char* name = stage == Stage::kStart ? "start" : stage == Stage::kWalk ? "walk" : "final";
      const bool improves = ms.ok() && *ms < 0.97 * shown_ms;
      if (improves) shown_ms = *ms;
      if (improves || (verbose_ && ms.ok())) {
        std::cerr << absl::StrFormat("  %-5s %10s us  %s\n", name, format_figure(*ms * 1000),
                                     to_string(config));
      } else if (verbose_ || absl::IsDataLoss(ms.status())) {
        std::cerr << absl::StrFormat("  %-5s %13s  %s: %s\n", name, "FAILED", to_string(config),
                                     ms.status().message());
      }
    };
    GD_ASSIGN_OR_RETURN(SearchResult result,
                        tuner.search(problem, {.budget_ms = budget_ms, .observe = observe}));
    const Measurement& winner = result.measurements[result.winner];
    std::cerr << absl::StrFormat("  %s GFLOP/s from %s, the best of %d in %.1f s\n",
                                 format_figure(gflops(problem, winner.time_ms)), to_string(winner.config),
                                 result.measurements.size(), elapsed.ms() / 1000);
    return result;
  }

  std::vector<std::string> arguments_;
  std::string device_ = "cpu";
  std::string budget_;
  std::string dtype_;
  std::string timeout_;
  std::string shard_;
  TunerOptions options_;
  SlurmOptions slurm_;
  bool verbose_ = false;
};

}  // namespace

std::unique_ptr<Command> make_tune_command() { return std::make_unique<TuneCommand>(); }

}  // namespace gd
