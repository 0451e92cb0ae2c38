// Everything that reads bytes from outside, as functions that abort if those bytes break a promise.
#pragma once

#include <span>
#include <string_view>

namespace gd::fuzz {

struct Target {
  const char*
      name;  // and its folder in tests/fuzz/inputs, which holds seeds and the inputs that found a fault
  void (*run)(std::string_view input);
};

std::span<const Target> targets();

// Reads the input as the arguments of a series of calls.
void call_c_interface(std::string_view input);

// Aborts, naming the promise.
void require(bool holds, std::string_view promise);

}  // namespace gd::fuzz
