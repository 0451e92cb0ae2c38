// The random data of one call, known on the host without a copy of the operands.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/problem.h"

namespace gd {

// How an operand lies in memory, in elements.
struct Layout {
  int64_t items = 1;
  int64_t rows = 1;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t item_stride = 0;

  int64_t offset(int64_t item, int64_t row, int64_t column) const {
    return item * item_stride + row * row_stride + column;
  }
  // From the first element to the last, gaps included.
  int64_t span() const { return rows == 0 || columns == 0 ? 0 : offset(items - 1, rows - 1, columns); }
};

// An operand whose memory repeats one random block: uniform in [-1, 1], or over an 8-bit integer's range.
// Zeros and constants would flatter a timing, since they draw less power.
class Input {
 public:
  Input() = default;
  Input(DType type, const Layout& layout, int64_t period, uint64_t seed);
  // An operand that is NaN throughout, or -1 in an integer type.
  static Input poison(DType type, const Layout& layout);

  DType type() const { return type_; }
  const Layout& layout() const { return layout_; }
  size_t bytes() const { return layout_.span() * size_of(type_); }
  std::span<const std::byte> block() const { return block_; }

  double at(int64_t offset) const { return values_[offset % values_.size()]; }
  // Reads the elements at offset, offset + step and so on.
  void gather(int64_t offset, int64_t step, std::span<double> out) const;

 private:
  DType type_ = DType::kF32;
  Layout layout_;
  std::vector<std::byte> block_;
  std::vector<double> values_;
};

struct Inputs {
  Inputs(const Problem& problem, const Strides& strides, double alpha, double beta, uint64_t seed);

  Problem problem;
  Strides strides;
  double alpha;
  double beta;
  Input a;
  Input b;
  Input c;     // before the call: poison, where beta is 0
  Input bias;  // this and the scales are empty where the problem has none
  Input row_scale;
  Input column_scale;
};

// Memory full of this byte holds NaN in every floating-point type.
inline constexpr std::byte kPoison{0xFF};

}  // namespace gd
