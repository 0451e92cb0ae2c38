#include "tune/search.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <optional>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "tune/trial.h"

namespace gd {
namespace {

// Ratios to the leading time. Past kHopeless a config gets only short readings; within kContending it races.
constexpr double kHopeless = 2;
constexpr double kContending = 1.2;
constexpr size_t kSemifinalists = 6;

struct Entry {
  Config config;
  std::unique_ptr<Plan> plan;
  Stopwatch stopwatch;
  std::vector<double> samples;  // the latest, so that they compare with others' on a drifting machine
  double ms = 0;
  std::optional<std::vector<Config>> steps;  // its neighbours that are yet to be visited
};

// What is known of one strategy.
struct Front {
  Entry* leader = nullptr;
  int steps = 0;
  bool exhausted = false;
};

class Search {
 public:
  Search(const Engine& engine, const SearchOptions& options, const Elapsed& elapsed, Trial& trial)
      : engine_(engine),
        options_(options),
        elapsed_(elapsed),
        trial_(trial),
        problem_(trial.problem()),
        strides_(trial.strides()),
        sample_ms_(std::clamp(options.budget_ms / 4000, 1.0, 5.0)) {}

  absl::StatusOr<SearchResult> run(const Config& untuned) {
    default_ = screen(untuned, Stage::kStart);
    for (const Config& config : options_.incumbents) {
      // Whatever the budget, or a hurried campaign would replace a careful one's winner with the default.
      if (Entry* entry = can_try(config) ? screen(config, Stage::kStart) : nullptr) {
        incumbents_.push_back(entry);
      }
    }
    // If they all failed, something must still be found.
    if (options_.explores || entries_.empty()) screen_candidates();
    if (options_.explores) walk();
    GD_ASSIGN_OR_RETURN(const Entry* winner, hold_final());
    return result(*winner);
  }

 private:
  void screen_candidates() {
    std::vector<Config> candidates = engine_.candidates(problem_, strides_);
    // The strategies take turns, so that a short budget still reaches them all.
    std::map<std::string, int> seen;
    std::multimap<int, Config> by_turn;
    for (Config& config : candidates) by_turn.emplace(seen[config.strategy]++, std::move(config));
    for (const auto& [turn, config] : by_turn) {
      if (turn > 0 && screening_left_ms() < options_.budget_ms / 4) break;  // the rest is the walk's
      if (is_worth_trying(config)) screen(config, Stage::kStart);
    }
  }

  void walk() {
    while (screening_left_ms() > 0) {
      // A strategy twice as slow as the best gets an eighth as many steps.
      const auto claim = [](const Front& front) { return (front.steps + 1) * std::pow(front.leader->ms, 3); };
      Front* next = nullptr;
      for (auto& [strategy, front] : fronts_) {
        if (!front.exhausted && (next == nullptr || claim(front) < claim(*next))) next = &front;
      }
      if (next == nullptr) return;
      take_step(*next);
    }
  }

  // From the leader, or once all around it is known, from the best of those close behind.
  void take_step(Front& front) {
    const auto has_steps = [](const Entry& entry) { return !entry.steps || !entry.steps->empty(); };
    Entry* from = front.leader;
    if (!has_steps(*from)) {
      from = nullptr;
      for (Entry& entry : entries_) {
        const bool close = entry.config.strategy == front.leader->config.strategy &&
                           entry.ms < kContending * front.leader->ms;
        if (close && has_steps(entry) && (from == nullptr || entry.ms < from->ms)) from = &entry;
      }
    }
    front.exhausted = from == nullptr;
    if (front.exhausted) return;
    if (!from->steps) {
      from->steps = engine_.neighbours(problem_, strides_, from->config);
      std::shuffle(from->steps->begin(), from->steps->end(), random_);
      return;
    }
    const Config config = std::move(from->steps->back());
    from->steps->pop_back();
    if (!is_worth_trying(config)) return;
    ++front.steps;
    screen(config, Stage::kWalk);
  }

  bool can_try(const Config& config) const {
    return !tried_.contains(to_string(config)) && engine_.check(problem_, strides_, config).ok();
  }

  bool is_worth_trying(const Config& config) const {
    if (!can_try(config)) return false;
    const Entry* best = fastest();
    if (best == nullptr || !options_.explores) return true;
    // A run cannot be interrupted, so one that the cost model expects to overrun the budget is not begun.
    const double slowdown = engine_.estimate_ms(problem_, strides_, config) /
                            engine_.estimate_ms(problem_, strides_, best->config);
    return 3 * best->ms * std::max(1.0, slowdown) < screening_left_ms();
  }

  // Null if the config failed.
  Entry* screen(const Config& config, Stage stage) {
    tried_.insert(to_string(config));
    Entry& entry = entries_.emplace_back(Entry{config});
    const absl::Status status = measure(entry);
    report(stage, entry, status);
    if (status.ok()) return &entry;
    entries_.pop_back();
    return nullptr;
  }

  void announce(const Config& config) const {
    if (options_.announce) options_.announce(config);
  }

  absl::Status measure(Entry& entry) {
    if (const auto barred = options_.barred.find(to_string(entry.config)); barred != options_.barred.end()) {
      return absl::AbortedError(barred->second);
    }
    announce(entry.config);
    GD_ASSIGN_OR_RETURN(entry.plan, engine_.plan(problem_, strides_, entry.config));
    GD_RETURN_IF_ERROR(trial_.check(*entry.plan));
    const auto front = fronts_.find(entry.config.strategy);
    Entry* leader = front == fronts_.end() ? nullptr : front->second.leader;
    const double leading_ms = leader == nullptr ? INFINITY : leader->ms;
    GD_ASSIGN_OR_RETURN(Timer timer,
                        trial_.timer(*entry.plan, {sample_ms_, kHopeless * leading_ms},
                                     absl::StrCat(to_string(problem_), " ", to_string(entry.config))));
    entry.stopwatch = [this, &entry, read = std::move(timer.read)] {
      announce(entry.config);
      return read();
    };
    entry.ms = timer.first_ms;
    entry.samples = {entry.ms};
    if (leader != nullptr && entry.ms < kContending * leading_ms) {
      GD_RETURN_IF_ERROR(
          hold_race({leader, &entry}, {.least = 1, .most = 3, .budget_ms = screening_left_ms()}));
    }
    if (leader == nullptr || entry.ms < leader->ms) fronts_[entry.config.strategy].leader = &entry;
    return absl::OkStatus();
  }

  static absl::Status hold_race(const std::vector<Entry*>& runners, const Rounds& rounds) {
    std::vector<Stopwatch> stopwatches;
    stopwatches.reserve(runners.size());
    for (Entry* entry : runners) stopwatches.emplace_back(std::ref(entry->stopwatch));
    GD_ASSIGN_OR_RETURN(auto samples, race(stopwatches, rounds));
    for (size_t i = 0; i < runners.size(); ++i) {
      runners[i]->ms = median(samples[i]);
      runners[i]->samples = std::move(samples[i]);
    }
    return absl::OkStatus();
  }

  // The least of many noisy times flatters its config. So the best few race, and then the best of those
  // meets the default on samples that played no part in choosing it.
  absl::StatusOr<Entry*> hold_final() {
    std::vector<Entry*> field = semifinalists();
    if (field.size() > 1 && left_ms() > 0) {
      GD_RETURN_IF_ERROR(hold_race(field, {.least = 1, .most = 9, .budget_ms = left_ms() / 3}));
    }
    sort_by_time(field);
    for (const Entry* entry : field) report(Stage::kFinal, *entry, absl::OkStatus());

    Entry* holder = default_ != nullptr && passes_wide_check(*default_) ? default_ : nullptr;
    const auto best = std::find_if(field.begin(), field.end(), [&](Entry* entry) {
      return entry == default_ ? holder != nullptr : passes_wide_check(*entry);
    });
    if (best == field.end()) return absl::InternalError(absl::StrCat("no config works: ", first_failure_));
    if (holder == nullptr || holder == *best) return *best;
    GD_RETURN_IF_ERROR(hold_race({holder, *best}, {.least = 3, .most = 21, .budget_ms = left_ms() * 0.9}));
    return wins_clearly((*best)->samples, holder->samples) ? *best : holder;
  }

  std::vector<Entry*> semifinalists() {
    std::vector<Entry*> ranked;
    ranked.reserve(entries_.size());
    for (Entry& entry : entries_) ranked.push_back(&entry);
    sort_by_time(ranked);
    std::vector<Entry*> field;
    for (Entry* entry : ranked) {
      const bool seeded = entry == default_ || std::count(incumbents_.begin(), incumbents_.end(), entry) > 0;
      const bool leads = fronts_.at(entry->config.strategy).leader == entry;
      const bool close = entry->ms < (leads ? kHopeless : kContending) * ranked[0]->ms;
      if (seeded || (close && (leads || field.size() < kSemifinalists))) field.push_back(entry);
    }
    return field;
  }

  static void sort_by_time(std::vector<Entry*>& entries) {
    std::stable_sort(entries.begin(), entries.end(),
                     [](const Entry* a, const Entry* b) { return a->ms < b->ms; });
  }

  bool passes_wide_check(Entry& entry) {
    announce(entry.config);
    const absl::Status status = trial_.check(*entry.plan, Coverage::kWide);
    if (!status.ok()) report(Stage::kFinal, entry, status);
    return status.ok();
  }

  void report(Stage stage, const Entry& entry, const absl::Status& status) {
    if (!status.ok()) {
      if (failed_.empty()) first_failure_ = absl::StrCat(to_string(entry.config), ": ", status.message());
      failed_.emplace(to_string(entry.config), status.message());
    }
    if (!options_.observe) return;
    options_.observe(stage, entry.config, status.ok() ? absl::StatusOr<double>(entry.ms) : status);
  }

  absl::StatusOr<SearchResult> result(const Entry& winner) {
    SearchResult result;
    for (const auto& [config, reason] : failed_) {
      result.failures.push_back({to_string(problem_), config, reason, options_.barred.contains(config)});
    }
    for (const Entry& entry : entries_) {
      if (failed_.contains(to_string(entry.config))) continue;
      if (&entry == &winner) result.winner = result.measurements.size();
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
    GD_ASSIGN_OR_RETURN(const std::span<const Operands> sets, trial_.operands(*winner.plan));
    result.measurements[result.winner].launches = engine_.profile(*winner.plan, sets[0]);
    return result;
  }

  const Entry* fastest() const {
    const Entry* best = nullptr;
    for (const auto& [strategy, front] : fronts_) {
      if (best == nullptr || front.leader->ms < best->ms) best = front.leader;
    }
    return best;
  }

  double left_ms() const { return options_.budget_ms - elapsed_.ms(); }

  // What is left after setting time aside for the final: its readings, and the wide check's reference.
  double screening_left_ms() const {
    const Entry* best = fastest();
    const double final_ms = 100 + 100 * std::max(sample_ms_, best == nullptr ? 0 : best->ms);
    return left_ms() - std::min(final_ms, options_.budget_ms / 3);
  }

  const Engine& engine_;
  const SearchOptions& options_;
  const Elapsed& elapsed_;
  Trial& trial_;
  const Problem& problem_;
  const Strides& strides_;
  const double sample_ms_;

  std::deque<Entry> entries_;
  std::map<std::string, Front> fronts_;
  std::set<std::string> tried_;
  std::map<std::string, std::string> failed_;  // the reasons, by config
  std::string first_failure_;
  Entry* default_ = nullptr;
  std::vector<Entry*> incumbents_;
  std::minstd_rand random_;
};

}  // namespace

absl::StatusOr<SearchResult> search(const Engine& engine, const Problem& problem,
                                    const SearchOptions& options) {
  const Elapsed elapsed;
  const Strides strides = dense_strides(problem);
  GD_ASSIGN_OR_RETURN(const Config untuned, engine.default_config(problem, strides));
  GD_ASSIGN_OR_RETURN(const std::unique_ptr<Trial> trial, Trial::create(engine, problem, strides));
  return Search(engine, options, elapsed, *trial).run(untuned);
}

}  // namespace gd
