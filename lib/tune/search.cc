#include "tune/search.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "tune/explorer.h"
#include "tune/trial.h"

namespace gd {
namespace {

// Ratios to the leading time. Past kHopeless a config gets only short readings; within kContending it may
// reach the final; within kThreatening it races the leader at once.
constexpr double kHopeless = 2;
constexpr double kContending = 1.2;
constexpr double kThreatening = 1.05;
constexpr size_t kQuarterfinalists = 16;
constexpr size_t kSemifinalists = 5;
// A search ends once so many configs in a row, and as many as came before them, have gained nothing.
constexpr size_t kFruitlessConfigs = 250;
constexpr double kLongestWaitMs = 30e3;

using Verdict = HostLoad::Verdict;

struct Entry {
  Config config;
  std::unique_ptr<Plan> plan;  // dropped once it is out of the running
  Stopwatch stopwatch;
  std::vector<double> samples;  // the latest, so that they compare with others' on a drifting machine
  double ms = INFINITY;
  bool seeded = false;  // the default or an incumbent
  absl::Status status;

  bool runs() const { return status.ok() && plan != nullptr; }
};

void sort_by_time(std::vector<Entry*>& entries) { std::ranges::stable_sort(entries, {}, &Entry::ms); }

class Search {
 public:
  Search(const Engine& engine, const SearchOptions& options, const Elapsed& elapsed, Trial& trial)
      : engine_(engine),
        options_(options),
        elapsed_(elapsed),
        trial_(trial),
        problem_(trial.problem()),
        strides_(trial.strides()),
        sample_ms_(options.grid.empty() ? std::clamp(options.budget_ms / 4000, 1.0, 5.0) : 1),
        deadline_ms_(options.budget_ms),
        patience_ms_(std::min(options.budget_ms / 4, kLongestWaitMs)) {}

  absl::StatusOr<SearchResult> run(const Config& untuned) {
    default_ = &screen(untuned, Stage::kStart);
    for (const Config& config : options_.incumbents) {
      // Whatever the budget, or a hurried campaign would replace a careful one's winner with the default.
      if (!by_text_.contains(to_string(config)) && engine_.check(problem_, strides_, config).ok())
        screen(config, Stage::kStart);
    }
    if (!options_.grid.empty()) {
      time_grid();
    } else if (options_.explores ||
               leader_ == nullptr) {  // if they all failed, something must still be found
      explore();
    }

    Entry* winner = hold_final();
    const bool crowded = judge_load() == Verdict::kCrowded;
    deadline_ms_ += std::min(options_.grace_ms, patience_ms_ + final_ms());
    patience_ms_ = std::min(patience_ms_, left_ms());
    if (crowded ? await_quiet() : was_unsteady(winner)) {
      winner = hold_final();
      busy_ = busy_ || judge_load() == Verdict::kCrowded || was_unsteady(winner);
    }
    return result(winner);
  }

 private:
  // ---- Screening

  void time_grid() {
    unreached_ = options_.grid.size();
    for (const Config& config : options_.grid) {
      if (leader_ != nullptr && screening_left_ms() <= 0) return;
      screen(config, Stage::kSearch);
      --unreached_;
      repeat_if_crowded();
    }
  }

  Space space() const {
    Space space{
        .strategies = engine_.strategies(problem_, strides_),
        .starts = engine_.candidates(problem_, strides_),
        .estimate_ms = [this](const Config& config) -> double {
          if (!engine_.check(problem_, strides_, config).ok()) return INFINITY;
          return engine_.estimate_ms(problem_, strides_, config);
        },
        .neighbours = [this](const Config& from) { return engine_.neighbours(problem_, strides_, from); },
        // The engine's neighbours leave out the configs that would take minutes to compile.
        .jumps = !engine_.compiles()};
    std::erase_if(space.strategies, [&](const Strategy& each) { return !is_explored(each.name); });
    std::erase_if(space.starts, [&](const Config& each) { return !is_explored(each.strategy); });
    return space;
  }

  bool is_explored(const std::string& strategy) const {
    return options_.strategy.empty() || options_.strategy == strategy;
  }

  void explore() {
    Explorer explorer(space(), /*seed=*/1);
    double record_ms = INFINITY;
    size_t record_at = 0;
    const auto tell = [&](const Entry& entry) {
      if (!is_explored(entry.config.strategy)) return;
      // Interruptions only ever add time, and the final corrects for luck.
      const double ms = entry.status.ok() ? std::ranges::min(entry.samples) : INFINITY;
      explorer.learn(entry.config, ms);
      if (ms < 0.99 * record_ms) record_ms = ms, record_at = entries_.size();
    };
    for (const Entry& entry : entries_) tell(entry);

    while (leader_ == nullptr || (options_.explores && can_afford(leader_->config))) {
      if (entries_.size() > record_at + std::max(kFruitlessConfigs, record_at)) return;
      const std::optional<Config> config = explorer.propose();
      if (!config) return;
      if (leader_ != nullptr && !can_afford(*config)) continue;
      tell(screen(*config, Stage::kSearch));
      for (const Entry* entry : repeat_if_crowded()) tell(*entry);
    }
  }

  // A run cannot be interrupted, so one that the cost model expects to overrun the budget is not begun.
  bool can_afford(const Config& config) const {
    const double slowdown = engine_.estimate_ms(problem_, strides_, config) /
                            engine_.estimate_ms(problem_, strides_, leader_->config);
    return 3 * leader_->ms * std::max(1.0, slowdown) < screening_left_ms();
  }

  // Times a config, for the first time or again.
  Entry& screen(const Config& config, Stage stage) {
    Entry*& known = by_text_[to_string(config)];
    if (known == nullptr)
      known = &entries_.emplace_back(Entry{.config = config, .seeded = stage == Stage::kStart});
    Entry& entry = *known;
    if (entry.status.ok()) entry.status = measure(entry);
    const bool challenges = entry.status.ok() && leader_ != nullptr && leader_ != &entry;
    if (challenges && options_.grid.empty() && entry.ms < kThreatening * leader_->ms)
      hold_race({leader_, &entry}, {.least = 1, .most = 3, .budget_ms = screening_left_ms()});
    report(stage, entry);
    unjudged_.push_back(&entry);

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

  absl::Status measure(Entry& entry) {
    const std::string text = to_string(entry.config);
    if (const auto barred = options_.barred.find(text); barred != options_.barred.end())
      return absl::AbortedError(barred->second);
    announce(entry.config);
    if (entry.plan == nullptr) {
      GD_ASSIGN_OR_RETURN(entry.plan, engine_.plan(problem_, strides_, entry.config));
    }
    GD_RETURN_IF_ERROR(trial_.check(*entry.plan));
    const double give_up_ms = leader_ == nullptr ? INFINITY : kHopeless * leader_->ms;
    GD_ASSIGN_OR_RETURN(Timer timer, trial_.timer(*entry.plan, {sample_ms_, give_up_ms},
                                                  absl::StrCat(to_string(problem_), " ", text)));
    entry.stopwatch = std::move(timer.read);
    entry.samples = {timer.first_ms};
    // A grid's every row is a result, and not only its best.
    while (!options_.grid.empty() && entry.samples.size() < 3 && timer.first_ms < give_up_ms) {
      GD_ASSIGN_OR_RETURN(entry.samples.emplace_back(), entry.stopwatch());
    }
    entry.ms = median(entry.samples);
    return absl::OkStatus();
  }

  // A runner that fails drops out.
  void hold_race(const std::vector<Entry*>& runners, const Rounds& rounds) {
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

  // ---- A busy machine

  Verdict judge_load() const { return options_.judge_load ? options_.judge_load() : Verdict::kQuiet; }

  // False once the search has waited as long as it may.
  bool await_quiet() {
    for (const Elapsed waited; !busy_;) {
      const Verdict verdict = judge_load();
      if (verdict == Verdict::kQuiet) {
        patience_ms_ -= waited.ms();
        return true;
      }
      busy_ = waited.ms() > patience_ms_;
      if (verdict == Verdict::kTooSoon) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    return false;
  }

  // Gives the entries that it timed again.
  std::vector<Entry*> repeat_if_crowded() {
    const Verdict verdict = judge_load();
    if (verdict == Verdict::kTooSoon) return {};
    std::vector<Entry*> suspects = std::exchange(unjudged_, {});
    if (verdict == Verdict::kQuiet || !await_quiet()) return {};
    std::erase_if(suspects, [](const Entry* entry) { return !entry->status.ok(); });
    for (const Entry* entry : suspects) screen(entry->config, entry->seeded ? Stage::kStart : Stage::kSearch);
    return suspects;
  }

  // Scattered readings also show a rival for a GPU, or for the memory bus.
  static bool was_unsteady(const Entry* winner) { return winner != nullptr && is_scattered(winner->samples); }

  // ---- The final

  // Those still in the running, the fastest first.
  std::vector<Entry*> ranked() {
    std::vector<Entry*> field;
    for (Entry& entry : entries_) {
      if (entry.runs()) field.push_back(&entry);
    }
    sort_by_time(field);
    return field;
  }

  // Races the seeded and the first `places` of a sorted field, and leaves them sorted.
  void hold_heat(std::vector<Entry*>& field, size_t places, int rounds) {
    std::vector<Entry*> runners;
    for (Entry* entry : field) {
      const bool qualifies = runners.size() < places && entry->ms < kContending * field.front()->ms;
      if (entry->runs() && (entry->seeded || qualifies)) runners.push_back(entry);
    }
    if (runners.size() > 1 && runners.size() * reading_ms() < left_ms() / 2)
      hold_race(runners, {.least = 1, .most = rounds, .budget_ms = left_ms() / 3});
    sort_by_time(runners);
    field = std::move(runners);
  }

  // The least of many noisy times flatters its config. So the best race in narrowing heats, and then the best
  // of those meets the default on samples that played no part in choosing it. Null if no config works.
  Entry* hold_final() {
    std::vector<Entry*> field = ranked();
    hold_heat(field, kQuarterfinalists, 5);
    hold_heat(field, kSemifinalists, 11);
    for (const Entry* entry : field) {
      if (entry->runs()) report(Stage::kFinal, *entry);
    }

    const bool defends = passes_wide_check(*default_);
    const auto best = std::ranges::find_if(
        field, [&](Entry* entry) { return entry == default_ ? defends : passes_wide_check(*entry); });
    if (best == field.end()) return nullptr;
    if (!defends || *best == default_) return *best;
    hold_race({default_, *best}, {.least = 3, .most = 61, .budget_ms = left_ms() * 0.9});
    if (!(*best)->runs()) return default_->runs() ? default_ : nullptr;
    return !default_->runs() || wins_clearly((*best)->samples, default_->samples) ? *best : default_;
  }

  bool passes_wide_check(Entry& entry) {
    if (!entry.runs()) return false;
    announce(entry.config);
    if (const absl::Status status = trial_.check(*entry.plan, Coverage::kWide); !status.ok())
      disqualify(entry, status);
    return entry.runs();
  }

  // ---- Reporting

  void announce(const Config& config) const {
    if (options_.announce) options_.announce(config);
  }

  void report(Stage stage, const Entry& entry) const {
    if (!options_.observe) return;
    options_.observe(stage, entry.config,
                     entry.status.ok() ? absl::StatusOr<double>(entry.ms) : entry.status);
  }

  void disqualify(Entry& entry, const absl::Status& status) const {
    entry.status = status;
    report(Stage::kFinal, entry);
  }

  absl::StatusOr<SearchResult> result(const Entry* winner) {
    SearchResult result{.unreached = unreached_, .busy = busy_};
    for (const Entry& entry : entries_) {
      if (!entry.status.ok()) {
        const std::string text = to_string(entry.config);
        result.failures.push_back(
            {to_string(problem_), text, std::string(entry.status.message()), options_.barred.contains(text)});
        continue;
      }
      if (&entry == winner) result.winner = result.measurements.size();
      if (&entry == default_) result.default_ms = entry.ms;
      result.measurements.push_back({.device = engine_.device(),
                                     .problem = problem_,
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

  // ---- Time

  double left_ms() const { return deadline_ms_ - elapsed_.ms(); }
  double reading_ms() const { return std::max(sample_ms_, leader_ == nullptr ? 0 : leader_->ms); }
  // What is set aside for the final: its readings, and the wide check's reference.
  double final_ms() const { return std::min(100 + 200 * reading_ms(), options_.budget_ms / 3); }
  double screening_left_ms() const { return left_ms() - final_ms(); }

  const Engine& engine_;
  const SearchOptions& options_;
  const Elapsed& elapsed_;
  Trial& trial_;
  const Problem& problem_;
  const Strides& strides_;
  const double sample_ms_;
  double deadline_ms_;
  double patience_ms_;  // for a crowded machine

  std::deque<Entry> entries_;
  std::map<std::string, Entry*> by_text_;
  std::vector<Entry*> unjudged_;  // timed since the last verdict on the machine's load
  Entry* default_ = nullptr;
  Entry* leader_ = nullptr;
  size_t unreached_ = 0;
  bool busy_ = false;
};

}  // namespace

absl::StatusOr<SearchResult> search(const Engine& engine, const Problem& problem,
                                    const SearchOptions& options) {
  const Elapsed elapsed;
  GD_ASSIGN_OR_RETURN(const Config untuned, engine.default_config(problem, dense_strides(problem)));
  GD_ASSIGN_OR_RETURN(const std::unique_ptr<Trial> trial, Trial::for_tuning(engine, problem, options.cold));
  return Search(engine, options, elapsed, *trial).run(untuned);
}

}  // namespace gd
