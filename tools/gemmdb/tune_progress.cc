#include "tune_progress.h"

#include <unistd.h>

#include <csignal>
#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "core/status.h"
#include "report/text_table.h"

namespace gd {
namespace {

constexpr char kEraseLine[] = "\r\033[K";

// `2m5s`, or `0.3s`
std::string format_time(double ms) {
  if (ms < 9950) return absl::StrFormat("%.1fs", ms / 1000);
  return absl::FormatDuration(absl::Seconds(std::round(ms / 1000)));
}

std::string time_left(const Progress& progress) {
  return std::isfinite(progress.left_ms) ? ", " + format_time(progress.left_ms) + " left" : "";
}

// Nothing needs saving, since each problem is committed when it is done.
void say_how_to_resume(int signal) {
  constexpr std::string_view kHint =
      "\nInterrupted. What is finished is stored, and the same command goes on from there.\n";
  std::ignore = write(STDERR_FILENO, kHint.data(), kHint.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

TuneProgress::TuneProgress(const Engine& engine, const Workload& workload, Options options)
    : engine_(engine),
      workload_(workload),
      options_(std::move(options)),
      on_terminal_(isatty(STDERR_FILENO) == 1) {
  if (std::signal(SIGINT, say_how_to_resume) == SIG_IGN) std::signal(SIGINT, SIG_IGN);
}

absl::Status TuneProgress::start(const std::vector<Problem>& finished) {
  if (!finished.empty()) {
    print(absl::StrFormat("Going on with an unfinished campaign: %d of %s done.", finished.size(),
                          count_of(workload_.size(), "problem")));
  }
  if (options_.csv.empty()) return absl::OkStatus();
  GD_ASSIGN_OR_RETURN(log_, ResultLog::open(options_.csv, engine_, workload_, finished));
  return absl::OkStatus();
}

void TuneProgress::begin(const WorkloadItem& item, double share_ms, const Progress& progress) {
  turn_ = {item.problem};
  print(absl::StrFormat("[%d/%d] %s%s%s%s", progress.done + 1, progress.total, to_string(item.problem),
                        item.cold ? " with cold weights" : "",
                        std::isfinite(share_ms) ? " for up to " + format_time(share_ms) : "",
                        on_terminal_ ? "" : time_left(progress)));
  draw_bar(progress);
}

void TuneProgress::expand(const GridConfigs& configs) {
  turn_.has_grid = true;
  print("  the grid has " + count_of(configs.valid.size(), "valid config"));
  for (const auto& [reason, count] : configs.dropped)
    print(absl::StrFormat("  dropped %d: %s", count, reason));
}

void TuneProgress::observe(Stage stage, const Config& config, const absl::StatusOr<double>& ms,
                           const Progress& progress) {
  const bool is_row = stage == Stage::kSearch || (stage == Stage::kStart && !turn_.has_grid);
  if (log_ && is_row) log_->add(turn_.problem, config, ms);
  if (turn_.has_grid && is_row && ms.ok() && (!turn_.grid_best || *ms < turn_.grid_best->first))
    turn_.grid_best = {*ms, config};

  const char* name = stage == Stage::kStart ? "start" : stage == Stage::kSearch ? "search" : "final";
  const bool improves = ms.ok() && *ms < 0.97 * turn_.shown_ms;
  if (improves) turn_.shown_ms = *ms;
  if (improves || (options_.verbose && ms.ok())) {
    print(absl::StrFormat("  %-6s %10s us  %s", name, format_figure(*ms * 1000), to_string(config)));
  } else if (options_.verbose || absl::IsDataLoss(ms.status())) {
    print(absl::StrFormat("  %-6s %13s  %s: %s", name, "FAILED", to_string(config), ms.status().message()));
  }
  draw_bar(progress);
}

absl::Status TuneProgress::end(const TuningOutcome& outcome) {
  if (!outcome.tuned.ok()) {
    print(absl::StrFormat("  not tuned: %s", outcome.tuned.status().message()));
    return absl::OkStatus();
  }
  const auto speed_from = [&](double ms, const Config& config) {
    return format_figure(gflops(turn_.problem, ms)) + " GFLOP/s from " + to_string(config);
  };
  const Tuned& tuned = *outcome.tuned;
  if (turn_.grid_best)
    print("  the grid's least time: " + speed_from(turn_.grid_best->first, turn_.grid_best->second));
  if (tuned.unreached > 0)
    print("  --budget ran out before the grid's last " + count_of(tuned.unreached, "config"));
  print(absl::StrFormat("  %s, the best of %d in %s", speed_from(tuned.winner.time_ms, tuned.winner.config),
                        tuned.timed, format_time(turn_.elapsed.ms())));
  if (tuned.busy) print("  the machine was busy, so these times are less sure");
  return log_ ? log_->status() : absl::OkStatus();
}

void TuneProgress::print(const std::string& line) {
  std::cerr << (bar_drawn_ ? kEraseLine : "") + printable(line) + '\n';
  bar_drawn_.reset();
}

void TuneProgress::draw_bar(const Progress& progress) {
  constexpr int kWidth = 30;
  if (!on_terminal_ || (bar_drawn_ && bar_drawn_->ms() < 200)) return;
  const double part = progress.spent_ms / (progress.spent_ms + progress.left_ms);
  // The cursor goes back to the start, so that whatever is printed next covers the bar.
  std::cerr << absl::StrFormat("%s[%-*s] %3.0f%%  %d of %d done%s\r", kEraseLine, kWidth,
                               std::string(static_cast<size_t>(part * kWidth), '#'), 100 * part,
                               progress.done, progress.total, time_left(progress));
  bar_drawn_.emplace();
}

}  // namespace gd
