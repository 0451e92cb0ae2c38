#include "backends/cpu/tiling.h"

#include <bit>

#include "core/arithmetic.h"

namespace gd::cpu {
namespace {

// The calls of microkernels for one block.
class Walk {
 public:
  Walk(const Tiling& tiling, const BlockProduct& block)
      : t_(tiling),
        block_(block),
        sweep_(tiling.strides),
        sum_bytes_(size_of(t_.set->sum_type)),
        b_column_(static_cast<uint64_t>(sweep_.b_vector) >> std::countr_zero<unsigned>(t_.set->lanes)) {
    sweep_.k = block.depth;
    sweep_.c_row = block.c.stride;
    sweep_.lookahead = block.lookahead;
  }

  void cover(Range rows, Range columns, bool backward) {
    direction_ = backward ? -1 : 1;
    if (t_.order == 2) columns.begin += far_apart(rows, columns);
    t_.order != 1 || rows.size() <= t_.mr ? along_rows(rows, columns) : down_columns(rows, columns);
  }

 private:
  // Where the first of `count` places to be visited is.
  int64_t start(int64_t first, int64_t count, int64_t step) const {
    return direction_ > 0 ? first : first + (count - 1) * step;
  }

  void run_tiles(int64_t row, int64_t column, int vectors, int64_t tiles) {
    sweep_.b_ahead = row == 0 || block_.rows <= kFewRows ? block_.prefetch : 0;
    t_.set->tiles[std::min(t_.mr, block_.rows - row) - 1][vectors - 1](
        sweep_, tiles, block_.a + row * sweep_.a_row, block_.b + column * b_column_,
        block_.c.data + row * sweep_.c_row + column * sum_bytes_, block_.alpha, block_.beta);
  }

  // Gives how many columns it has covered.
  int64_t far_apart(Range rows, Range columns) {
    const int64_t apart = columns.size() / t_.nr;
    sweep_.b_vector = apart * b_column_;
    sweep_.c_column = apart * sum_bytes_;
    for (int64_t column = columns.begin; column < columns.begin + apart; ++column) {
      for (int64_t row = rows.begin; row < rows.end; row += t_.mr) run_tiles(row, column, t_.nr, 1);
    }
    sweep_.b_vector = b_column_;
    sweep_.c_column = 0;
    return apart * t_.nr;
  }

  void along_rows(Range rows, Range columns) {
    sweep_.a_next = 0;
    sweep_.b_next = direction_ * t_.nr * b_column_;
    sweep_.c_next = direction_ * t_.nr * sum_bytes_;
    for (int64_t row = start(rows.begin, ceil_div(rows.size(), t_.mr), t_.mr); rows.contains(row);
         row += direction_ * t_.mr) {
      for_each_column_run(*t_.set, t_.mr, t_.nr, columns.size(),
                          [&](int64_t column, int64_t tiles, int vectors, int lanes) {
                            sweep_.last_lanes = lanes;
                            run_tiles(row, start(columns.begin + column, tiles, t_.nr), vectors, tiles);
                          });
    }
  }

  void down_columns(Range rows, Range columns) {
    sweep_.a_next = direction_ * t_.mr * sweep_.a_row;
    sweep_.b_next = 0;
    sweep_.c_next = direction_ * t_.mr * sweep_.c_row;
    const int64_t leading = block_.prefetch != 0 && block_.rows > kFewRows && rows.begin == 0 ? 1 : 0;
    const int64_t whole = rows.size() / t_.mr - leading, first = rows.begin + leading * t_.mr;
    const int64_t rest = first + whole * t_.mr;
    for_each_column_run(*t_.set, t_.mr, t_.nr, columns.size(),
                        [&](int64_t offset, int64_t tiles, int vectors, int lanes) {
                          sweep_.last_lanes = lanes;
                          for (int64_t column = start(columns.begin + offset, tiles, t_.nr); tiles > 0;
                               --tiles, column += direction_ * t_.nr) {
                            if (leading > 0) run_tiles(0, column, vectors, leading);
                            if (whole > 0) run_tiles(start(first, whole, t_.mr), column, vectors, whole);
                            if (rest < rows.end) run_tiles(rest, column, vectors, 1);
                          }
                        });
  }

  const Tiling& t_;
  const BlockProduct& block_;
  Sweep sweep_;
  int64_t sum_bytes_, b_column_;
  int64_t direction_ = 1;
};

}  // namespace

void Tiling::multiply(const BlockProduct& block) const {
  Walk walk(*this, block);
  Range rows{0, block.rows}, columns{0, block.columns};
  if (block.course == Course::kRowsInward || block.course == Course::kColumnsInward) {
    const bool by_rows = block.course == Course::kRowsInward;
    Range& halved = by_rows ? rows : columns;
    const int64_t tile = by_rows ? mr : nr, end = halved.end, middle = ceil_div(end, tile) / 2 * tile;
    halved.end = middle;
    if (middle > 0) walk.cover(rows, columns, /*backward=*/false);
    halved = {middle, end};
  }
  walk.cover(rows, columns, block.course != Course::kForward);
}

}  // namespace gd::cpu
