// gemmdb verify: whether a database still holds on this machine, and how well it serves unseen shapes.

#include <cmath>
#include <iostream>

#include "absl/strings/str_format.h"
#include "command.h"
#include "core/status.h"
#include "device_option.h"
#include "dispatch/backends.h"
#include "dispatch/choose.h"
#include "json.h"
#include "report/text_table.h"
#include "tune/rematch.h"
#include "tune/timing.h"

namespace gd {
namespace {

constexpr double kDefaultMsPerProblem = 300;
// A prediction under this share of the tuned speed is a miss.
constexpr double kGoodShare = 0.85;

// One stored winner. Speeds are shares of the winner's, and 0 where they could not be timed.
struct Verdict {
  const Winner* row = nullptr;
  Problem problem;
  Config winner, untuned, predicted;
  double choose_us = 0;

  double time_ms = 0;
  double default_speed = 0;
  double predicted_speed = 0;
  bool beaten = false;  // by the default, clearly
  absl::Status fault;
};

// Fills in the three configs.
absl::Status choose(const Engine& engine, const Chooser& chooser, Verdict& verdict) {
  GD_ASSIGN_OR_RETURN(verdict.problem, parse_problem(verdict.row->problem));
  const Strides strides = dense_strides(verdict.problem);
  const Elapsed elapsed;
  GD_ASSIGN_OR_RETURN(Choice choice, chooser.choose_as_if_unseen(verdict.problem, strides));
  verdict.choose_us = elapsed.ms() * 1000;
  verdict.predicted = std::move(choice.config);
  GD_ASSIGN_OR_RETURN(verdict.untuned, engine.default_config(verdict.problem, strides));
  GD_ASSIGN_OR_RETURN(verdict.winner, parse_config(verdict.row->config));
  return absl::OkStatus();
}

absl::Status measure(const Engine& engine, double budget_ms, Verdict& verdict) {
  const Config configs[] = {verdict.winner, verdict.untuned, verdict.predicted};
  GD_ASSIGN_OR_RETURN(const auto runs,
                      rematch(engine, verdict.problem, configs, verdict.row->cold, budget_ms));
  for (size_t i = 0; i < runs.size(); ++i) {
    if (!runs[i].ok())
      return absl::AbortedError(absl::StrFormat("%s: %s", to_string(configs[i]), runs[i].status().message()));
  }
  verdict.time_ms = median(*runs[0]);
  verdict.default_speed = relative_speed(*runs[1], *runs[0]);
  verdict.predicted_speed = relative_speed(*runs[2], *runs[0]);
  verdict.beaten = wins_clearly(*runs[1], *runs[0]);
  return absl::OkStatus();
}

// Of the verdicts that were timed.
struct Spread {
  int64_t count = 0;
  double mean = 0;  // geometric
  double worst = 0;
  int64_t good = 0;

  Spread(const std::vector<Verdict>& verdicts, double Verdict::*speed) {
    double logs = 0;
    for (const Verdict& verdict : verdicts) {
      if (!verdict.fault.ok()) continue;
      logs += std::log(verdict.*speed);
      worst = count++ == 0 ? verdict.*speed : std::min(worst, verdict.*speed);
      good += verdict.*speed >= kGoodShare;
    }
    if (count > 0) mean = std::exp(logs / count);
  }

  Json json() const {
    return {
        {"mean", positive_or_null(mean)}, {"worst", positive_or_null(worst)}, {"at_least_85_percent", good}};
  }
  std::string text() const {
    return absl::StrFormat(
        "%.1f%% of the tuned speed (geometric mean); %d of %d reach %.0f%%; the worst has %.0f%%", 100 * mean,
        good, count, 100 * kGoodShare, 100 * worst);
  }
};

struct Report {
  Device device;
  int threads = 0;
  std::vector<Verdict> verdicts;
  std::vector<std::pair<const Winner*, std::string>> stale;  // with today's version
  int64_t other_threads = 0;

  double choose_us() const {
    std::vector<double> times;
    for (const Verdict& verdict : verdicts) {
      if (verdict.choose_us > 0) times.push_back(verdict.choose_us);
    }
    return times.empty() ? 0 : median(std::move(times));
  }
};

Json to_json(const Report& report) {
  Json problems = Json::array(), stale = Json::array();
  for (const Verdict& v : report.verdicts) {
    problems.push_back({{"problem", v.row->problem},
                        {"config", v.row->config},
                        {"stored_ms", v.row->time_ms},
                        {"time_ms", positive_or_null(v.time_ms)},
                        {"default_speed", positive_or_null(v.default_speed)},
                        {"beaten_by_default", v.beaten},
                        {"predicted_config", to_string(v.predicted)},
                        {"predicted_speed", positive_or_null(v.predicted_speed)},
                        {"error", v.fault.ok() ? Json() : Json(std::string(v.fault.message()))}});
  }
  for (const auto& [row, version] : report.stale) {
    stale.push_back({{"problem", row->problem},
                     {"threads", row->threads},
                     {"config", row->config},
                     {"version", row->version},
                     {"current_version", version}});
  }
  return {{"device", report.device.name},
          {"backend", report.device.backend},
          {"threads", report.threads},
          {"problems", std::move(problems)},
          {"stale", std::move(stale)},
          {"predicted", Spread(report.verdicts, &Verdict::predicted_speed).json()},
          {"default", Spread(report.verdicts, &Verdict::default_speed).json()},
          {"choose_us", positive_or_null(report.choose_us())}};
}

void print_text(const Report& report) {
  const auto percent = [](double share) { return absl::StrFormat("%.0f%%", 100 * share); };
  TextTable table({"problem", ">stored ms", ">ms now", ">default", ">predicted", "note"});
  int64_t beaten = 0;
  for (const Verdict& v : report.verdicts) {
    beaten += v.beaten;
    if (v.fault.ok()) {
      table.add({v.row->problem, format_figure(v.row->time_ms), format_figure(v.time_ms),
                 percent(v.default_speed), percent(v.predicted_speed),
                 v.beaten ? "the default is faster" : ""});
    } else {
      table.add({v.row->problem, format_figure(v.row->time_ms), "-", "-", "-",
                 absl::StrFormat("FAILED: %s", v.fault.message())});
    }
  }
  if (!report.verdicts.empty()) std::cout << table.str() << '\n';

  if (const Spread predicted(report.verdicts, &Verdict::predicted_speed); predicted.count > 0) {
    absl::PrintF("Timed %s again; the default beats %d.\n", count_of(predicted.count, "winner"), beaten);
    absl::PrintF("The default:               %s.\n", Spread(report.verdicts, &Verdict::default_speed).text());
    absl::PrintF("Predicted from the others: %s.\n", predicted.text());
    absl::PrintF("Choosing for an unseen shape takes %.1f us (median).\n", report.choose_us());
  }
  if (report.other_threads > 0)
    absl::PrintF("Not timed: %s of other thread counts; give --threads.\n",
                 count_of(report.other_threads, "winner"));
  if (report.stale.empty()) return;
  TextTable stale({"problem", ">threads", "version", "today's", "config"});
  for (const auto& [row, version] : report.stale)
    stale.add({row->problem, std::to_string(row->threads), row->version, version, row->config});
  absl::PrintF("\n%s, which `gemmdb tune --stale` renews:\n%s", count_of(report.stale.size(), "stale row"),
               stale.str("  "));
}

// Sorts our tuner's rows into those to time, and the rest.
Report sort_rows(const Engine& engine, const std::vector<Winner>& rows) {
  Report report{engine.device(), engine.threads()};
  for (const Winner& row : rows) {
    if (row.source != kOwnTuner) continue;
    if (const std::string version = engine.version(row.strategy()); row.version != version) {
      report.stale.emplace_back(&row, version);
    } else if (row.threads != engine.threads()) {
      ++report.other_threads;
    } else {
      report.verdicts.push_back({&row});
    }
  }
  return report;
}

class VerifyCommand : public Command {
 public:
  Usage usage() override {
    return {
        "verify",
        "Time the stored winners again, list stale ones, and measure how well unseen shapes are predicted",
        {{"--device", "cpu, cuda[:N] or opencl[:N]", &device_, "DEVICE"},
         {"--threads", "The CPU threads whose winners to time; else GEMMDISPATCH_THREADS, else all",
          &threads_, "N"},
         {"--budget", "The time for all problems together, such as 10s or 5m; else 300ms for each", &budget_,
          "TIME"}}};
  }

  absl::Status run(const CommonOptions& common) override {
    if (threads_ < 0) return usage_error("--threads must not be negative");
    const absl::StatusOr<DeviceId> id = parse_device_id(device_);
    GD_RETURN_IF_ERROR(as_usage(id.status()));
    GD_ASSIGN_OR_RETURN(double budget_ms, budget_.empty() ? 0 : parse_ms("--budget", budget_));
    GD_ASSIGN_OR_RETURN(const Database database, common.open_for_reading());
    GD_ASSIGN_OR_RETURN(const auto engine, open_engine(*id, {.threads = threads_}));
    GD_ASSIGN_OR_RETURN(const std::vector<DeviceWinners> stored,
                        database.winners(same_family(engine->device())));
    const auto own = std::ranges::find(stored, engine->device(), &DeviceWinners::device);
    if (own == stored.end() || std::ranges::count(own->winners, kOwnTuner, &Winner::source) == 0)
      return absl::NotFoundError("nothing has been tuned for " + describe(engine->device()));

    Report report = sort_rows(*engine, own->winners);
    const Chooser chooser(*engine, stored);
    for (Verdict& verdict : report.verdicts) verdict.fault = choose(*engine, chooser, verdict);

    const Elapsed elapsed;
    const size_t count = report.verdicts.size();
    if (budget_ms == 0) budget_ms = kDefaultMsPerProblem * count;
    int64_t failed = 0;
    for (size_t i = 0; i < count; ++i) {
      Verdict& verdict = report.verdicts[i];
      std::cerr << printable(absl::StrFormat("[%d/%d] %s", i + 1, count, verdict.row->problem)) << '\n';
      if (verdict.fault.ok())
        verdict.fault = measure(*engine, (budget_ms - elapsed.ms()) / (count - i), verdict);
      failed += !verdict.fault.ok();
    }

    if (common.json) {
      print_json(to_json(report));
    } else {
      print_text(report);
    }
    if (failed == 0) return absl::OkStatus();
    return absl::AbortedError(absl::StrFormat("%d of %s failed", failed, count_of(count, "problem")));
  }

 private:
  std::string device_ = "cpu";
  std::string budget_;
  int threads_ = 0;
};

}  // namespace

std::unique_ptr<Command> make_verify_command() { return std::make_unique<VerifyCommand>(); }

}  // namespace gd
