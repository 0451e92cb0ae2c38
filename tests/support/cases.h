// Seeded calls from every regime of shape, type and storage, for the conformance suite.
#pragma once

#include <cstdint>
#include <random>
#include <string>

#include "core/problem.h"

namespace gd::testing {

enum class Placement : uint8_t {
  kAligned,   // on 256 bytes; in host memory, straight after an unmapped page
  kOffset,    // one element further on
  kFlushEnd,  // in host memory, straight before an unmapped page; elsewhere as kAligned
};

struct Case {
  Problem problem;  // when packed, trans_b and the strides of B describe what is to be packed
  Strides strides;
  double alpha = 1;
  double beta = 0;
  Placement a = Placement::kAligned;
  Placement b = Placement::kAligned;
  Placement c = Placement::kAligned;
  Placement vectors = Placement::kAligned;  // the bias and the scales
  uint64_t seed = 0;                        // of the data, and of the configs that are tried
};

// A case depends on these alone, so it can be run again by itself. Consecutive indices step through the
// regimes of shape, and then through the types. No case has more multiply-adds than `max_work`.
Case make_case(uint64_t seed, int64_t index, int64_t max_work);

// So many consecutive cases meet every regime in every type.
int64_t cases_per_cycle();

std::string to_string(const Case& call);

// The type and its words, as a Problem spells them: `f16,out=f32`.
std::string types_of(const Problem& problem);

class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  uint64_t bits() { return random_(); }
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(bits() % (high - low + 1)); }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  template <typename T>
  T among(std::initializer_list<T> values) {
    return values.begin()[between(0, std::ssize(values) - 1)];
  }

 private:
  std::mt19937_64 random_;
};

}  // namespace gd::testing
