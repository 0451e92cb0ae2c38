// Configs that a user lists for an exhaustive search.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/backend.h"

namespace gd {

inline constexpr int64_t kMaxGridConfigs = 250000;

struct GridSpec {
  // Every combination of these. One with no values takes all that the strategy lists. With none, and no
  // configs, so does every parameter.
  std::vector<Parameter> parameters;
  // Or else these. One that names no strategy is of the strategy in hand.
  std::vector<Config> configs;
  // Whether a parameter that is left out takes the engine's best guess, or stays out.
  bool completes = true;
};

// `kc=64,128,256`, or `kc=all`.
absl::StatusOr<Parameter> parse_parameter(const std::string& text);

// Whether the two name one strategy, in our spelling or ARM's: `reshaped_rhs_only` is `ReshapedOnlyRHS`.
bool is_same_strategy(const std::string& one, const std::string& other);

// The engine's strategies for the problem that `name` means: all, if it is empty.
absl::StatusOr<std::vector<Strategy>> find_strategies(const Engine& engine, const Problem& problem,
                                                      const std::string& name);

struct GridConfigs {
  std::vector<Config> valid;               // distinct
  std::map<std::string, int64_t> dropped;  // counts, by the engine's reason
};

// Fails if no config can run, or if there are more than kMaxGridConfigs.
absl::StatusOr<GridConfigs> expand_grid(const Engine& engine, const Problem& problem,
                                        const std::vector<Strategy>& strategies, const GridSpec& grid);

}  // namespace gd
