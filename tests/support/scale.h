// How hard the seeded tests work. tools/test sets these for the sanitizers and the soak.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstdlib>

namespace gd::testing {

// `usual` times GEMMDISPATCH_TEST_SCALE.
inline int64_t scaled(int64_t usual) {
  const char* text = std::getenv("GEMMDISPATCH_TEST_SCALE");
  return text == nullptr ? usual : std::llround(usual * std::strtod(text, nullptr));
}

// GEMMDISPATCH_TEST_SEED, else `usual`.
inline uint64_t seed(uint64_t usual = 1) {
  const char* text = std::getenv("GEMMDISPATCH_TEST_SEED");
  return text == nullptr ? usual : std::strtoull(text, nullptr, 10);
}

// Sanitizers have their own allocator, need terabytes of address space, and do not survive a fork among
// threads.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

}  // namespace gd::testing
