#pragma once

#include <nlohmann/json.hpp>

#include "core/config.h"

namespace gd {

using Json = nlohmann::ordered_json;

// The parameters as an object: {"m0": 4, "n0": 8}.
Json parameters_json(const Config& config);
// {"strategy": "Native", "config": {"m0": 4, "n0": 8}}
Json config_json(const Config& config);

// Null for a figure that is 0 because it is unknown.
Json positive_or_null(double value);

// To standard output. Bytes that are not UTF-8, as file names may hold, become U+FFFD.
void print_json(const Json& value);

}  // namespace gd
