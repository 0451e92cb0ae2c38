#include "dispatch/fallback.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "core/status.h"

namespace gd {

absl::StatusOr<std::unique_ptr<Plan>> plan_or_fall_back(const Engine& engine, const Problem& problem,
                                                        const Strides& strides, Choice& choice) {
  absl::StatusOr<std::unique_ptr<Plan>> chosen = engine.plan(problem, strides, choice.config);
  if (chosen.ok()) return chosen;

  GD_ASSIGN_OR_RETURN(const Config untuned, engine.default_config(problem, strides));
  std::vector<Config> others =
      engine.compiles() ? engine.candidates(problem, strides) : std::vector<Config>();
  others.insert(others.begin(), untuned);
  std::erase(others, choice.config);
  for (const Config& config : others) {
    absl::StatusOr<std::unique_ptr<Plan>> plan = engine.plan(problem, strides, config);
    if (!plan.ok()) continue;
    choice.reason =
        absl::StrCat("the ", to_string(choice.source), " config failed: ", chosen.status().message());
    choice.source = Source::kDefault;
    choice.config = config;
    return plan;
  }
  return chosen;
}

}  // namespace gd
