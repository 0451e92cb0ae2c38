#include "tune/field.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/status.h"

namespace gd {
namespace {

// Ratios to the leading time. Past the first a config gets only short readings.
constexpr double kHopeless = 2;
constexpr double kThreatening = 1.05;

}  // namespace

Field::Field(const Engine& engine, const SearchOptions& options, Trial& trial)
    : engine_(engine),
      options_(options),
      trial_(trial),
      sample_ms_(options.grid.empty() ? std::clamp(options.budget_ms / 4000, 1.0, 5.0) : 1) {}

std::vector<Field::Entry*> Field::ranked() {
  std::vector<Entry*> field;
  for (Entry& entry : entries_) {
    if (entry.runs()) field.push_back(&entry);
  }
  std::ranges::stable_sort(field, {}, &Entry::ms);
  return field;
}

Field::Entry& Field::screen(const Config& config, Stage stage, double left_ms) {
  Entry*& known = by_text_[to_string(config)];
  if (known == nullptr)
    known = &entries_.emplace_back(Entry{.config = config, .seeded = stage == Stage::kStart});
  Entry& entry = *known;
  if (entry.status.ok()) entry.status = measure(entry);
  const bool challenges = entry.status.ok() && leader_ != nullptr && leader_ != &entry;
  if (challenges && options_.grid.empty() && entry.ms < kThreatening * leader_->ms)
    hold_race({leader_, &entry}, {.least = 1, .most = 3, .budget_ms = left_ms});
  report(stage, entry);

  if (leader_ == nullptr || !leader_->runs()) {
    const std::vector<Entry*> field = ranked();
    leader_ = field.empty() ? nullptr : field.front();
  } else if (entry.runs() && entry.ms < leader_->ms) {
    leader_ = &entry;
  }
  // Thousands of compiled programs would fill the device.
  if (!entry.seeded && !(entry.runs() && entry.ms < kContending * leader_->ms)) {
    entry.stopwatch = nullptr;
    entry.plan = nullptr;
  }
  return entry;
}

absl::Status Field::measure(Entry& entry) {
  const std::string text = to_string(entry.config);
  if (const auto barred = options_.barred.find(text); barred != options_.barred.end())
    return absl::AbortedError(barred->second);
  announce(entry.config);
  if (entry.plan == nullptr) {
    GD_ASSIGN_OR_RETURN(entry.plan, engine_.plan(trial_.problem(), trial_.strides(), entry.config));
  }
  GD_RETURN_IF_ERROR(trial_.check(*entry.plan));
  const double give_up_ms = leader_ == nullptr ? INFINITY : kHopeless * leader_->ms;
  GD_ASSIGN_OR_RETURN(Timer timer, trial_.timer(*entry.plan, {sample_ms_, give_up_ms},
                                                absl::StrCat(to_string(trial_.problem()), " ", text)));
  entry.stopwatch = std::move(timer.read);
  entry.samples = {timer.first_ms};
  // A grid's every row is a result, and not only its best.
  while (!options_.grid.empty() && entry.samples.size() < 3 && timer.first_ms < give_up_ms) {
    GD_ASSIGN_OR_RETURN(entry.samples.emplace_back(), entry.stopwatch());
  }
  entry.ms = median(entry.samples);
  return absl::OkStatus();
}

void Field::hold_race(const std::vector<Entry*>& runners, const Rounds& rounds) {
  std::vector<Stopwatch> stopwatches;
  stopwatches.reserve(runners.size());
  for (Entry* entry : runners) {
    stopwatches.emplace_back([this, entry]() -> double {
      if (!entry->status.ok()) return INFINITY;
      announce(entry->config);
      const absl::StatusOr<double> ms = entry->stopwatch();
      if (!ms.ok()) disqualify(*entry, ms.status());
      return ms.value_or(INFINITY);
    });
  }
  std::vector<std::vector<double>> samples = race(stopwatches, rounds).value();
  for (size_t i = 0; i < runners.size(); ++i) {
    runners[i]->ms = median(samples[i]);
    runners[i]->samples = std::move(samples[i]);
  }
}

bool Field::passes_wide_check(Entry& entry) {
  if (!entry.runs()) return false;
  announce(entry.config);
  if (const absl::Status status = trial_.check(*entry.plan, Coverage::kWide); !status.ok())
    disqualify(entry, status);
  return entry.runs();
}

void Field::announce(const Config& config) const {
  if (options_.announce) options_.announce(config);
}

void Field::report(Stage stage, const Entry& entry) const {
  if (!options_.observe) return;
  options_.observe(stage, entry.config, entry.status.ok() ? absl::StatusOr<double>(entry.ms) : entry.status);
}

void Field::disqualify(Entry& entry, const absl::Status& status) const {
  entry.status = status;
  report(Stage::kFinal, entry);
}

absl::StatusOr<SearchResult> Field::result(const Entry* winner, const Entry& untuned) {
  SearchResult result{.default_ms = untuned.status.ok() ? untuned.ms : 0};
  for (const Entry& entry : entries_) {
    if (!entry.status.ok()) {
      const std::string text = to_string(entry.config);
      result.failures.push_back({to_string(trial_.problem()), text, std::string(entry.status.message()),
                                 options_.barred.contains(text)});
      continue;
    }
    if (&entry == winner) result.winner = result.measurements.size();
    result.measurements.push_back({.device = engine_.device(),
                                   .problem = trial_.problem(),
                                   .config = entry.config,
                                   .phases = {{"kernel", entry.samples}},
                                   .time_ms = entry.ms,
                                   .threads = engine_.threads(),
                                   .cold = trial_.cold(),
                                   .source = kOwnTuner,
                                   .version = engine_.version(entry.config.strategy),
                                   .statistic = "median"});
  }
  if (winner == nullptr) {
    const Failure& first = result.failures.front();
    return absl::InternalError(absl::StrCat("no config works: ", first.config, ": ", first.reason));
  }
  GD_ASSIGN_OR_RETURN(const std::span<const Operands> sets, trial_.operands(*winner->plan));
  result.measurements[result.winner].launches = engine_.profile(*winner->plan, sets[0]);
  return result;
}

}  // namespace gd
