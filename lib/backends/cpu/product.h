// A problem and its strides as the kernels see them: in bytes, and with A and B alike, so that they can trade
// places.
#pragma once

#include <cstdint>

#include "core/problem.h"

namespace gd::cpu {

// A line is a row of A or a column of B.
struct Factor {
  DType type;
  int64_t line_stride, k_stride, item_stride;

  int64_t offset(int64_t item, int64_t line, int64_t k) const {
    return item * item_stride + line * line_stride + k * k_stride;
  }
  bool k_contiguous() const { return k_stride == size_of(type); }
  bool lines_contiguous() const { return line_stride == size_of(type); }
};

struct Product {
  int64_t m, n, k, batch;
  Factor a, b;
  DType out_type;
  int64_t c_row, c_item;
  bool packed;
  bool has_epilogue;
  Bias bias;
  Activation activation;
  bool row_scale, column_scale;
  bool swapped = false;  // `a` is the caller's B, and the product is the transpose of the caller's
  // The sums must be transposed back on their way to C, which the epilogue follows.
  bool c_transposed = false;

  // Of the operands of some rows, columns and depth.
  double bytes(double rows, double columns, double depth) const {
    return rows * depth * size_of(a.type) + depth * columns * size_of(b.type) +
           rows * columns * size_of(out_type);
  }
  // All of one type, with nothing to do but multiply.
  bool is_plain() const { return a.type == out_type && b.type == out_type && !packed && !has_epilogue; }
};

Product make_product(const Problem& problem, const Strides& strides);

// The same result, computed as the transpose of B' A'.
Product swap_factors(const Product& product);

}  // namespace gd::cpu
