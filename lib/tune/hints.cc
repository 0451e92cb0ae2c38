#include "tune/hints.h"

#include <algorithm>
#include <map>

#include "core/status.h"

namespace gd {

absl::StatusOr<std::vector<Config>> imported_hints(const Engine& engine, const Database& database,
                                                   const Problem& problem) {
  constexpr size_t kHints = 3;
  std::multimap<double, Config> imported;  // by time
  const auto visit = [&](Measurement run) {
    if (run.source != kOwnTuner) imported.emplace(run.time_ms, std::move(run.config));
  };
  GD_RETURN_IF_ERROR(database.for_each_measurement({engine.device(), problem}, visit).status());
  std::vector<Config> hints;
  if (imported.empty()) return hints;

  const Strides strides = dense_strides(problem);
  const std::vector<Config> guesses = engine.candidates(problem, strides);
  for (const auto& [ms, theirs] : imported) {
    const auto guess = std::ranges::find(guesses, theirs.strategy, &Config::strategy);
    if (guess == guesses.end()) continue;
    Config hint = *guess;
    for (auto& [name, value] : hint.params) value = theirs.get(name, value);
    if (std::ranges::count(hints, hint) == 0 && engine.check(problem, strides, hint).ok())
      hints.push_back(hint);
    if (hints.size() == kHints) break;
  }
  return hints;
}

}  // namespace gd
