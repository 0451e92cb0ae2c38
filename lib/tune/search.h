// Finds the fastest right Config for one problem within a time budget.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "tune/host.h"

namespace gd {

// kStart times the default and the incumbents, and kSearch what the Explorer proposes, or else the grid.
enum class Stage : uint8_t { kStart, kSearch, kFinal };

struct SearchOptions {
  // The default and the incumbents are measured however long that takes; nothing else starts after this.
  double budget_ms = 1000;
  // How far past the budget it may go to hold a disturbed final again.
  double grace_ms = 0;
  // Configs that are sure of a place in the final, such as an earlier winner.
  std::vector<Config> incumbents;
  // Hears of each config's milliseconds or failure. A wrong answer is DataLoss.
  std::function<void(Stage, const Config&, const absl::StatusOr<double>&)> observe;
  // False times only the default and the incumbents, whatever the budget.
  bool explores = true;
  // If given, these are timed in order, and nothing is explored.
  std::span<const Config> grid;
  // If given, the only strategy to explore.
  std::string strategy;
  // Whether each call finds its B outside the caches.
  bool cold = false;
  // Configs that must not be run, the default included, by their text. Each fails with its reason.
  std::map<std::string, std::string> barred;
  // Hears of a config just before each use, so that a crash or a hang can be blamed on it.
  std::function<void(const Config&)> announce;
  // As HostLoad::judge. What was timed on a crowded machine is timed again once it is quiet.
  std::function<HostLoad::Verdict()> judge_load;
};

struct SearchResult {
  std::vector<Measurement> measurements;  // of every config that gave the right answer
  size_t winner = 0;
  double default_ms = 0;  // in the same rounds as the winner's time; 0 if the default failed
  std::vector<Failure> failures;
  size_t unreached = 0;  // configs of the grid that the budget left out
  bool busy = false;     // the machine was busy, and did not fall quiet in time
};

// The winner replaces the default only if it wins clearly on fresh samples.
absl::StatusOr<SearchResult> search(const Engine& engine, const Problem& problem,
                                    const SearchOptions& options);

}  // namespace gd
