#pragma once

#include <algorithm>
#include <vector>

#include "core/config.h"

namespace gd {

// The config with one parameter moved to the next of its strategy's listed values, in every way.
inline std::vector<Config> adjacent_configs(const std::vector<Strategy>& strategies, const Config& config) {
  std::vector<Config> result;
  for (const Strategy& strategy : strategies) {
    if (strategy.name != config.strategy) continue;
    for (const auto& [name, values] : strategy.parameters) {
      const auto [low, high] = std::equal_range(values.begin(), values.end(), config.get(name));
      if (low != values.begin()) result.emplace_back(config).params[name] = *std::prev(low);
      if (high != values.end()) result.emplace_back(config).params[name] = *high;
    }
  }
  return result;
}

}  // namespace gd
