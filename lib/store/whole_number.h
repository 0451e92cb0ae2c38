#pragma once

#include <string>
#include <string_view>

#include "absl/strings/ascii.h"

namespace gd {

// `64` for `64.0`, which is how pandas writes a column of whole numbers that has gaps.
inline std::string without_point_zero(std::string_view text) {
  const bool has_one = text.size() > 2 && text.ends_with(".0") && absl::ascii_isdigit(text[text.size() - 3]);
  return std::string(text.substr(0, text.size() - (has_one ? 2 : 0)));
}

}  // namespace gd
