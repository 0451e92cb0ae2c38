// Fills in a Lookahead, with which the kernels fetch the next block's operands while they compute this one.
#pragma once

#include <algorithm>

#include "backends/cpu/product.h"
#include "backends/cpu/tiling.h"
#include "core/arithmetic.h"

namespace gd::cpu {

// The memory that a block of a factor covers.
inline Region region_of(const Factor& f, const char* first, int64_t lines, int64_t k) {
  const int64_t size = size_of(f.type);
  if (f.k_contiguous() && k > 1) return {first, k * size, f.line_stride, lines};
  return f.lines_contiguous() ? Region{first, lines * size, f.k_stride, k}
                              : Region{first, size, f.line_stride, lines};
}

class LookaheadBuilder {
 public:
  // Adds one of `parts` equal parts of the region. Regions are fetched in the order of adding.
  void add(Region region, int64_t part = 0, int64_t parts = 1) {
    if (region.stride < region.row_bytes + kCacheLine) {  // no line lies between its rows
      const int64_t bytes = (region.rows - 1) * region.stride + region.row_bytes;
      const int64_t begin = bytes * part / parts;
      region = {region.row + begin, bytes * (part + 1) / parts - begin, 0, 1};
    } else if (parts > 1) {
      const int64_t begin = region.rows * part / parts;
      region.row += begin * region.stride;
      region.rows = region.rows * (part + 1) / parts - begin;
    }
    if (region.rows <= 0 || region.row_bytes <= 0) return;
    const bool aligned = (reinterpret_cast<uintptr_t>(region.row) | region.stride) % kCacheLine == 0;
    lines_ += region.rows * (ceil_div(region.row_bytes, kCacheLine) + (aligned ? 0 : 1));
    regions_[count_++] = region;
  }

  // Spreads the lines evenly over the steps of a block's tiles. Null if there are none.
  Lookahead* spread_over(const Tiling& tiling, const BlockProduct& block) {
    if (lines_ == 0 || block.depth < tiling.set->depth) return nullptr;
    const int64_t depth = tiling.set->depth, steps = block.depth / depth;
    const int64_t tiles = ceil_div(block.rows, tiling.mr) * ceil_div(block.columns, tiling.nr);
    regions_[count_].rows = 0;
    const int64_t gap =
        std::clamp<int64_t>(kBurst * tiles * steps / lines_, kLeastGap, kMostGap) & -kLeastGap;
    lookahead_ = {.k_per_pause = gap * depth,
                  .lines_per_pause = ceil_div(lines_, tiles * ceil_div(steps, gap)),
                  .region = regions_};
    return &lookahead_;
  }

 private:
  // Lines to ask for at once: many more would stall the core until the first have come.
  static constexpr int64_t kBurst = 8;
  // Steps between pauses: enough to pay for one, and few enough for the loop's end to be predicted. They come
  // in fours, so that no pause changes which of a small tile's sets of sums a step goes to.
  static constexpr int64_t kLeastGap = 4, kMostGap = 32;

  Region regions_[4];  // of A, C and B, and the end
  int count_ = 0;
  int64_t lines_ = 0;
  Lookahead lookahead_;
};

}  // namespace gd::cpu
