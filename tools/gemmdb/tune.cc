// gemmdb tune: searches for each problem's fastest config, and stores it.

#include <cmath>
#include <iostream>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "command.h"
#include "core/status.h"
#include "dispatch/backends.h"
#include "dispatch/choose.h"
#include "json.h"
#include "report/text_table.h"
#include "tune/search.h"
#include "tune/timing.h"
#include "tune/workload.h"

namespace gd {
namespace {

constexpr double kDefaultMsPerProblem = 5000;

absl::StatusOr<double> parse_budget_ms(const std::string& text) {
  double seconds = 0;
  if (absl::Duration duration; !absl::SimpleAtod(text, &seconds) && absl::ParseDuration(text, &duration)) {
    seconds = absl::ToDoubleSeconds(duration);
  }
  if (seconds > 0 && std::isfinite(seconds)) return seconds * 1000;
  return usage_error(
      absl::StrFormat("--budget is \"%s\", but must be a time such as 500ms, 10s or 5m", text));
}

struct Tuned {
  Measurement winner;
  double default_ms;
  size_t configs;
  int failures;
};

class TuneCommand : public Command {
 public:
  Usage usage() override {
    return {
        "tune",
        "Find and store the fastest config for each problem",
        {{.name = "PROBLEM",
          .help = "M,N,K,B,dtype[,word...], or a CSV file of problems",
          .target = &arguments_,
          .required = true},
         {"--device", "cpu, cuda or cuda:N", &device_, "DEVICE"},
         {"--budget", "The time for all problems together, such as 10s or 5m; else 5s for each", &budget_,
          "TIME"},
         {"--dtype", "The type of problems that name none", &dtype_, "TYPE"},
         {"--threads", "The CPU threads to tune for; else GEMMDISPATCH_THREADS, else all", &threads_, "N"},
         {"--verbose", "Print every config's time or failure", &verbose_}}};
  }

  absl::Status run(const CommonOptions& common) override {
    const Elapsed elapsed;
    GD_ASSIGN_OR_RETURN(const std::vector<Problem> problems, distinct_problems());
    GD_ASSIGN_OR_RETURN(const double budget_ms,
                        budget_.empty() ? kDefaultMsPerProblem* problems.size() : parse_budget_ms(budget_));
    if (threads_ < 0) return usage_error("--threads must not be negative");
    const absl::StatusOr<DeviceId> id = parse_device_id(device_);
    if (!id.ok()) return usage_error(std::string(id.status().message()));
    GD_ASSIGN_OR_RETURN(const std::unique_ptr<Engine> engine, open_engine(*id, {.threads = threads_}));
    GD_ASSIGN_OR_RETURN(Database database, common.open_for_writing());
    GD_ASSIGN_OR_RETURN(auto stored, database.winners(same_family(engine->device())));
    const Chooser chooser(*engine, std::move(stored));

    std::vector<Tuned> tuned;
    absl::Status status;
    size_t begun = 0;
    for (; begun < problems.size() && status.ok() && (begun == 0 || elapsed.ms() < budget_ms); ++begun) {
      const Problem& problem = problems[begun];
      std::cerr << absl::StrFormat("[%d/%d] %s\n", begun + 1, problems.size(), to_string(problem));
      // Time that one problem leaves over goes to the rest.
      const double share_ms = (budget_ms - elapsed.ms()) / static_cast<double>(problems.size() - begun);
      absl::StatusOr<SearchResult> result = tune(*engine, chooser, problem, share_ms);
      if (!result.ok()) {
        std::cerr << "  not tuned: " << result.status().message() << '\n';
        continue;
      }
      Tuned found{result->measurements[result->winner], result->default_ms, result->measurements.size(),
                  result->failures};
      status = database.commit_tuning(std::move(result->measurements), result->winner, result->default_ms);
      if (status.ok()) tuned.push_back(std::move(found));
    }

    common.json ? print_as_json(tuned) : print_as_table(tuned);
    if (!status.ok() || tuned.size() == problems.size()) return status;
    return absl::AbortedError(absl::StrFormat(
        "%d of %d problems were not tuned%s", problems.size() - tuned.size(), problems.size(),
        begun < problems.size()
            ? absl::StrFormat("; --budget ran out before the last %d", problems.size() - begun)
            : ""));
  }

 private:
  absl::StatusOr<std::vector<Problem>> distinct_problems() const {
    const absl::StatusOr<Workload> workload = read_workload(arguments_, dtype_);
    if (absl::IsInvalidArgument(workload.status()))
      return usage_error(std::string(workload.status().message()));
    GD_RETURN_IF_ERROR(workload.status());
    std::vector<Problem> problems;
    std::set<std::string> seen;
    for (const WorkloadItem& item : *workload) {
      if (seen.insert(to_string(item.problem)).second) problems.push_back(item.problem);
    }
    return problems;
  }

  absl::StatusOr<SearchResult> tune(const Engine& engine, const Chooser& chooser, const Problem& problem,
                                    double budget_ms) const {
    // What the runtime would run today must be in the running, or tuning could make it slower.
    GD_ASSIGN_OR_RETURN(const Choice current, chooser.choose(problem));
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
    GD_ASSIGN_OR_RETURN(SearchResult result, search(engine, problem, {budget_ms, {current.config}, observe}));
    const Measurement& winner = result.measurements[result.winner];
    std::cerr << absl::StrFormat("  %s GFLOP/s from %s, the best of %d in %.1f s\n",
                                 format_figure(gflops(problem, winner.time_ms)), to_string(winner.config),
                                 result.measurements.size(), elapsed.ms() / 1000);
    return result;
  }

  static void print_as_table(const std::vector<Tuned>& tuned) {
    if (tuned.empty()) return;
    TextTable table({"problem", ">ms", ">GFLOP/s", ">over default", "config"});
    for (const auto& [winner, default_ms, configs, failures] : tuned) {
      table.add({to_string(winner.problem), format_figure(winner.time_ms),
                 format_figure(gflops(winner.problem, winner.time_ms)),
                 default_ms > 0 ? absl::StrFormat("%.2fx", default_ms / winner.time_ms) : "-",
                 to_string(winner.config)});
    }
    std::cout << table.str();
  }

  static void print_as_json(const std::vector<Tuned>& tuned) {
    Json all = Json::array();
    for (const auto& [winner, default_ms, configs, failures] : tuned) {
      Json& each = all.emplace_back();
      each["device"] = winner.device.name;
      each["backend"] = winner.device.backend;
      each["problem"] = to_string(winner.problem);
      each.update(config_json(winner.config));
      each["time_ms"] = winner.time_ms;
      each["gflops"] = gflops(winner.problem, winner.time_ms);
      each["default_ms"] = default_ms > 0 ? Json(default_ms) : Json();
      each["configs_timed"] = configs;
      each["configs_failed"] = failures;
    }
    print_json(all);
  }

  std::vector<std::string> arguments_;
  std::string device_ = "cpu";
  std::string budget_;
  std::string dtype_;
  int threads_ = 0;
  bool verbose_ = false;
};

}  // namespace

std::unique_ptr<Command> make_tune_command() { return std::make_unique<TuneCommand>(); }

}  // namespace gd
