#include "tune/search.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <thread>
#include <utility>

#include "core/status.h"
#include "tune/explorer.h"
#include "tune/field.h"

namespace gd {
namespace {

constexpr size_t kQuarterfinalists = 16;
constexpr size_t kSemifinalists = 5;
// A search ends once so many configs in a row, and as many as came before them, have gained nothing.
constexpr size_t kFruitlessConfigs = 250;
constexpr double kLongestWaitMs = 30e3;

using Entry = Field::Entry;
using Verdict = HostLoad::Verdict;

class Search {
 public:
  Search(const Engine& engine, const SearchOptions& options, const Elapsed& elapsed, Trial& trial)
      : engine_(engine),
        options_(options),
        elapsed_(elapsed),
        problem_(trial.problem()),
        strides_(trial.strides()),
        field_(engine, options, trial),
        deadline_ms_(options.budget_ms),
        patience_ms_(std::min(options.budget_ms / 4, kLongestWaitMs)) {}

  absl::StatusOr<SearchResult> run(const Config& untuned) {
    default_ = &screen(untuned, Stage::kStart);
    for (const Config& config : options_.incumbents) {
      // Whatever the budget, or a hurried campaign would replace a careful one's winner with the default.
      if (!field_.contains(config) && engine_.check(problem_, strides_, config).ok())
        screen(config, Stage::kStart);
    }
    if (!options_.grid.empty()) {
      time_grid();
    } else if (options_.explores || field_.leader() == nullptr) {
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
    GD_ASSIGN_OR_RETURN(SearchResult result, field_.result(winner, *default_));
    result.unreached = unreached_;
    result.busy = busy_;
    return result;
  }

 private:
  // ---- Screening

  Entry& screen(const Config& config, Stage stage) {
    return *unjudged_.emplace_back(&field_.screen(config, stage, screening_left_ms()));
  }

  void time_grid() {
    unreached_ = options_.grid.size();
    for (const Config& config : options_.grid) {
      if (field_.leader() != nullptr && screening_left_ms() <= 0) return;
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

  // While every config has failed it goes on whatever the budget, since something must be found.
  void explore() {
    Explorer explorer(space(), /*seed=*/1);
    double record_ms = INFINITY;
    size_t record_at = 0;
    const auto tell = [&](const Entry& entry) {
      if (!is_explored(entry.config.strategy)) return;
      // Interruptions only ever add time, and the final corrects for luck.
      const double ms = entry.status.ok() ? std::ranges::min(entry.samples) : INFINITY;
      explorer.learn(entry.config, ms);
      if (ms < 0.99 * record_ms) record_ms = ms, record_at = field_.entries().size();
    };
    for (const Entry& entry : field_.entries()) tell(entry);

    while (field_.leader() == nullptr || (options_.explores && can_afford(field_.leader()->config))) {
      if (field_.entries().size() > record_at + std::max(kFruitlessConfigs, record_at)) return;
      const std::optional<Config> config = explorer.propose();
      if (!config) return;
      if (field_.leader() != nullptr && !can_afford(*config)) continue;
      tell(screen(*config, Stage::kSearch));
      for (const Entry* entry : repeat_if_crowded()) tell(*entry);
    }
  }

  // A run cannot be interrupted, so one that the cost model expects to overrun the budget is not begun.
  bool can_afford(const Config& config) const {
    const double slowdown = engine_.estimate_ms(problem_, strides_, config) /
                            engine_.estimate_ms(problem_, strides_, field_.leader()->config);
    return 3 * field_.leader()->ms * std::max(1.0, slowdown) < screening_left_ms();
  }

  // ---- A busy machine

  Verdict judge_load() const { return options_.judge_load ? options_.judge_load() : Verdict::kQuiet; }

  // False once the search has waited as long as it may.
  bool await_quiet() {
    busy_ = busy_ || patience_ms_ < HostLoad::kSpanMs;  // no verdict could come in time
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

  // Races the seeded and the first `places` of the sorted contenders, and leaves them sorted.
  void hold_heat(std::vector<Entry*>& contenders, size_t places, int rounds) {
    std::vector<Entry*> runners;
    for (Entry* entry : contenders) {
      const bool qualifies =
          runners.size() < places && entry->ms < Field::kContending * contenders.front()->ms;
      if (entry->runs() && (entry->seeded || qualifies)) runners.push_back(entry);
    }
    if (runners.size() > 1 && runners.size() * field_.reading_ms() < left_ms() / 2)
      field_.hold_race(runners, {.least = 1, .most = rounds, .budget_ms = left_ms() / 3});
    std::ranges::stable_sort(runners, {}, &Entry::ms);
    contenders = std::move(runners);
  }

  // The least of many noisy times flatters its config. So the best race in narrowing heats, and then the best
  // of those meets the default on samples that played no part in choosing it. Null if no config works.
  Entry* hold_final() {
    std::vector<Entry*> contenders = field_.ranked();
    hold_heat(contenders, kQuarterfinalists, 5);
    hold_heat(contenders, kSemifinalists, 11);
    for (const Entry* entry : contenders) {
      if (entry->runs()) field_.report(Stage::kFinal, *entry);
    }

    // With no time for heats, one unlucky reading must not cost an earlier winner its place.
    const auto unraced = std::ranges::find_if(contenders, [&](const Entry* entry) {
      return options_.explores && entry->seeded && entry != default_ && entry->samples.size() == 1;
    });
    if (unraced != contenders.end() && contenders.front() == default_)
      std::swap(contenders.front(), *unraced);

    const bool defends = field_.passes_wide_check(*default_);
    const auto best = std::ranges::find_if(contenders, [&](Entry* entry) {
      return entry == default_ ? defends : field_.passes_wide_check(*entry);
    });
    if (best == contenders.end()) return nullptr;
    if (!defends || *best == default_) return *best;
    field_.hold_race({default_, *best}, {.least = 3, .most = 61, .budget_ms = left_ms() * 0.9});
    if (!(*best)->runs()) return default_->runs() ? default_ : nullptr;
    return !default_->runs() || wins_clearly((*best)->samples, default_->samples) ? *best : default_;
  }

  // ---- Time

  double left_ms() const { return deadline_ms_ - elapsed_.ms(); }
  // What is set aside for the final: its readings, and the wide check's reference.
  double final_ms() const { return std::min(100 + 200 * field_.reading_ms(), options_.budget_ms / 3); }
  double screening_left_ms() const { return left_ms() - final_ms(); }

  const Engine& engine_;
  const SearchOptions& options_;
  const Elapsed& elapsed_;
  const Problem& problem_;
  const Strides& strides_;
  Field field_;
  double deadline_ms_;
  double patience_ms_;  // for a crowded machine

  std::vector<Entry*> unjudged_;  // timed since the last verdict on the machine's load
  Entry* default_ = nullptr;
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
