#include "core/config.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace gd {
namespace {

bool is_name(absl::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), is_name_character);
}

}  // namespace

bool is_name_character(char c) { return absl::ascii_isalnum(c) || c == '_' || !absl::ascii_isascii(c); }

std::string to_string(const Config& config) {
  std::string text = config.strategy;
  for (const auto& [name, value] : config.params) absl::StrAppend(&text, " ", name, "=", value);
  return text;
}

absl::StatusOr<Config> parse_config(std::string_view text) {
  const absl::string_view whole(text.data(), text.size());
  const auto refuse = [&](const auto&... cause) {
    return absl::InvalidArgumentError(absl::StrCat("config '", whole, "': ", cause...));
  };
  Config config;
  for (const absl::string_view word : absl::StrSplit(whole, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty())) {
    if (config.strategy.empty()) {
      if (!is_name(word)) break;
      config.strategy = std::string(word);
      continue;
    }
    const size_t equals = word.find('=');
    const absl::string_view name = word.substr(0, equals);
    int64_t value = 0;
    if (equals == word.npos || !is_name(name) || !absl::SimpleAtoi(word.substr(equals + 1), &value)) {
      return refuse("'", word, "' is not name=integer");
    }
    if (!config.params.emplace(std::string(name), value).second) return refuse(name, " is given twice");
  }
  if (config.strategy.empty()) return refuse("it must begin with a strategy's name");
  return config;
}

}  // namespace gd
