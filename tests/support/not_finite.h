// NaN and infinity planted among a case's inputs, and what they must do to its answer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

#include "absl/status/status.h"
#include "tune/inputs.h"

namespace gd::testing {

class NotFinite {
 public:
  using Planted = std::map<int64_t, double>;  // by offset in the operand

  // Integers cannot hold them, and activations may absorb them.
  static bool suits(const Problem& problem);

  NotFinite(const Inputs& inputs, uint64_t seed);

  // An element of C that has one among its factors must be what plain loops make of it. One that has none
  // must keep the bits that it had in `clean`.
  absl::Status check(const Inputs& inputs, const std::byte* clean, const std::byte* found) const;

  Planted a, b;
};

}  // namespace gd::testing
