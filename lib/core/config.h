// How a problem is computed: plain data, which any back end can refuse.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace gd {

struct Config {
  std::string strategy;
  std::map<std::string, int64_t, std::less<>> params;

  int64_t get(std::string_view name, int64_t absent = 0) const {
    const auto found = params.find(name);
    return found == params.end() ? absent : found->second;
  }

  friend bool operator==(const Config&, const Config&) = default;
};

// Names are made of letters, digits, '_' and any text outside ASCII.
bool is_name_character(char c);

// `Reshaped kc=256 mr=6`, with the parameters in alphabetical order.
std::string to_string(const Config& config);
absl::StatusOr<Config> parse_config(std::string_view text);

struct Parameter {
  std::string name;
  std::vector<int64_t> values;  // worth trying, in ascending order
};

// A strategy's search space. Engine::check says which of its points can run.
struct Strategy {
  std::string name;
  std::vector<Parameter> parameters;
};

}  // namespace gd
