#include "tune/grid.h"

#include <algorithm>
#include <unordered_set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/status.h"

namespace gd {
namespace {

std::vector<Parameter> axes_of(const GridSpec& grid, const Strategy& strategy) {
  if (grid.parameters.empty()) return strategy.parameters;
  std::vector<Parameter> axes = grid.parameters;
  for (Parameter& axis : axes) {
    if (!axis.values.empty()) continue;
    const auto listed = std::ranges::find(strategy.parameters, axis.name, &Parameter::name);
    // Any value will do for the engine to say that it has no such parameter.
    axis.values = listed == strategy.parameters.end() ? std::vector<int64_t>{0} : listed->values;
  }
  return axes;
}

double count_combinations(const std::vector<Parameter>& axes) {
  double count = 1;
  for (const Parameter& axis : axes) count *= axis.values.size();
  return count;
}

// The last axis varies fastest.
Config combination(const std::string& strategy, const std::vector<Parameter>& axes, size_t index) {
  Config config{strategy};
  for (auto axis = axes.rbegin(); axis != axes.rend(); index /= axis++->values.size())
    config.params[axis->name] = axis->values[index % axis->values.size()];
  return config;
}

}  // namespace

absl::StatusOr<Parameter> parse_parameter(const std::string& text) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(absl::AsciiStrToLower(text), absl::MaxSplits('=', 1));
  Parameter parameter{std::string(absl::StripAsciiWhitespace(parts.first))};
  bool valid = !parameter.name.empty() && std::ranges::all_of(parameter.name, is_name_character);
  if (parts.second != "all") {
    for (const absl::string_view value : absl::StrSplit(parts.second, ','))
      valid = valid && absl::SimpleAtoi(value, &parameter.values.emplace_back());
  }
  if (valid) return parameter;
  return absl::InvalidArgumentError(absl::StrFormat(
      "\"%s\" is no parameter: write a name and whole numbers, as kc=64,128, or kc=all", text));
}

bool is_same_strategy(const std::string& one, const std::string& other) {
  const auto fold = [](const std::string& name) {
    return absl::StrReplaceAll(absl::StrReplaceAll(absl::AsciiStrToLower(name), {{"_", ""}}),
                               {{"rhsonly", "onlyrhs"}});
  };
  return fold(one) == fold(other);
}

absl::StatusOr<std::vector<Strategy>> find_strategies(const Engine& engine, const Problem& problem,
                                                      const std::string& name) {
  const Strides strides = dense_strides(problem);
  GD_RETURN_IF_ERROR(engine.default_config(problem, strides).status());
  std::vector<Strategy> all = engine.strategies(problem, strides);
  if (name.empty()) return all;
  std::vector<std::string> names;
  for (const Strategy& strategy : all) {
    if (is_same_strategy(strategy.name, name)) return std::vector{strategy};
    names.push_back(strategy.name);
  }
  return absl::InvalidArgumentError(
      absl::StrFormat("its strategies on this device are %s, and not %s", absl::StrJoin(names, ", "), name));
}

absl::StatusOr<GridConfigs> expand_grid(const Engine& engine, const Problem& problem,
                                        const std::vector<Strategy>& strategies, const GridSpec& grid) {
  double count = 0;
  for (const Strategy& strategy : strategies) count += count_combinations(axes_of(grid, strategy));
  if (grid.configs.empty() && count > kMaxGridConfigs) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the grid has %.0f configs, and the limit is %d: give --strategy, and fewer values with --param",
        count, kMaxGridConfigs));
  }

  const Strides strides = dense_strides(problem);
  const std::vector<Config> guesses = engine.candidates(problem, strides);
  GridConfigs result;
  std::unordered_set<std::string> seen;
  const auto add = [&](Config config) {
    const auto guess = std::ranges::find(guesses, config.strategy, &Config::strategy);
    if (grid.completes && guess != guesses.end())
      config.params.insert(guess->params.begin(), guess->params.end());
    if (!seen.insert(to_string(config)).second) return;
    if (const absl::Status status = engine.check(problem, strides, config); status.ok()) {
      result.valid.push_back(std::move(config));
    } else {
      ++result.dropped[std::string(status.message())];
    }
  };
  for (const Config& row : grid.configs) {
    const auto is_meant = [&](const Strategy& each) {
      return row.strategy.empty() || is_same_strategy(row.strategy, each.name);
    };
    if (std::ranges::none_of(strategies, is_meant))
      ++result.dropped[row.strategy + " is not among the strategies searched"];
    for (const Strategy& strategy : strategies) {
      if (is_meant(strategy)) add({strategy.name, row.params});
    }
  }
  for (size_t i = 0; grid.configs.empty() && i < strategies.size(); ++i) {
    const std::vector<Parameter> axes = axes_of(grid, strategies[i]);
    for (size_t index = 0; index < count_combinations(axes); ++index)
      add(combination(strategies[i].name, axes, index));
    // Of a space that cannot be listed, such as cuBLASLt's algorithms, these are all that is known.
    for (const Config& guess : guesses) {
      if (grid.parameters.empty() && guess.strategy == strategies[i].name &&
          guess.params.size() > axes.size())
        add(guess);
    }
  }
  if (!result.valid.empty()) return result;
  return absl::InvalidArgumentError(
      "no config of the grid can run: " +
      absl::StrJoin(result.dropped, "; ", [](std::string* out, const auto& each) { *out += each.first; }));
}

}  // namespace gd
