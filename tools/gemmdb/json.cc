#include "json.h"

#include <iostream>

namespace gd {

Json parameters_json(const Config& config) {
  Json object = Json::object();
  for (const auto& [name, value] : config.params) object[name] = value;
  return object;
}

Json config_json(const Config& config) {
  return {{"strategy", config.strategy}, {"config", parameters_json(config)}};
}

Json positive_or_null(double value) { return value > 0 ? Json(value) : Json(); }

void print_json(const Json& value) {
  std::cout << value.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

}  // namespace gd
