// A parsed JSON file, read without checks at each step: what is absent or of another kind reads as empty.
#pragma once

#include <rapidjson/document.h>

#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "formats/format.h"
#include "store/samples.h"

namespace gd {

using JsonValue = rapidjson::Value;

// Past a limit on its nesting or its number of values, the code is OutOfRange.
absl::Status parse_json(std::string_view text, rapidjson::Document& document);

inline const JsonValue& member(const JsonValue& object, const std::string& key) {
  static const JsonValue kNull;
  return object.IsObject() && object.HasMember(key.c_str()) ? object[key.c_str()] : kNull;
}

inline std::span<const JsonValue> elements(const JsonValue& array) {
  return array.IsArray() ? std::span(array.Begin(), array.Size()) : std::span<const JsonValue>();
}

inline std::span<const JsonValue::Member> members(const JsonValue& object) {
  if (!object.IsObject() || object.ObjectEmpty()) return {};
  return {&*object.MemberBegin(), object.MemberCount()};
}

// Of a string, a number or a truth value.
inline std::string text_of(const JsonValue& value) {
  if (value.IsString()) return {value.GetString(), value.GetStringLength()};
  if (value.IsInt64()) return std::to_string(value.GetInt64());
  if (value.IsBool()) return value.GetBool() ? "1" : "0";
  return value.IsNumber() ? format_exact(value.GetDouble()) : "";
}

inline Config config_of(const std::string& strategy, const JsonValue& parameters) {
  Config config{as_name(strategy)};
  for (const auto& [name, value] : members(parameters)) set_parameter(config, text_of(name), text_of(value));
  return config;
}

}  // namespace gd
