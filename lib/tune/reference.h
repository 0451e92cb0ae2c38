// The right answer in higher precision, and how far from it each element may lie.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "tune/inputs.h"

namespace gd {

// The elements of C at every combination of these indices, which ascend.
struct Grid {
  std::vector<int64_t> items;
  std::vector<int64_t> rows;
  std::vector<int64_t> columns;
};

// All of C if it has no more than `limit` elements; else its edges and an even, random spread between them.
Grid sample_grid(const Problem& problem, int64_t limit = std::numeric_limits<int64_t>::max());

// kPeer lets another library round its partial sums to the output's type, as ours may not.
enum class Strictness : uint8_t { kOurs, kPeer };

class Reference {
 public:
  Reference(const Inputs& inputs, Grid grid);

  // Where the grid's elements lie in C, in elements.
  std::span<const int64_t> offsets() const { return offsets_; }

  // Takes the value found at each offset. An error counts the wrong ones and describes the first.
  absl::Status check(std::span<const double> found, Strictness strictness = Strictness::kOurs) const;

 private:
  struct Element {
    double value;
    double magnitude;  // what rounding errors on the way to it are relative to
    double low;        // the least and the greatest right answers that C's type can hold
    double high;
  };

  template <typename Sum>
  void add_item(const Inputs& inputs, int64_t item);

  DType type_;
  Grid grid_;
  std::vector<int64_t> offsets_;
  std::vector<Element> elements_;
};

}  // namespace gd
