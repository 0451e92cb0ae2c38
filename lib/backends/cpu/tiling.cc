#include "backends/cpu/tiling.h"

#include <bit>

#include "backends/cpu/blocking.h"

namespace gd::cpu {

void Tiling::multiply(const BlockProduct& block) const {
  const int64_t rows = block.rows, sum_bytes = size_of(set->sum_type);
  const int64_t b_column = static_cast<uint64_t>(strides.b_vector) >> std::countr_zero<unsigned>(set->lanes);
  Sweep sweep = strides;
  sweep.k = block.depth;
  sweep.c_row = block.c.stride;
  sweep.lookahead = block.lookahead;
  const auto run_tiles = [&](int64_t row, int64_t column, int vectors, int64_t tiles) {
    sweep.b_ahead = row == 0 || rows <= kFewRows ? block.prefetch : 0;
    set->tiles[std::min(mr, rows - row) - 1][vectors - 1](
        sweep, tiles, block.a + row * sweep.a_row, block.b + column * b_column,
        block.c.data + row * sweep.c_row + column * sum_bytes, block.alpha, block.beta);
  };

  int64_t done = 0;  // columns
  if (order == 2) {
    const int64_t apart = block.columns / nr;
    sweep.b_vector = apart * b_column;
    sweep.c_column = apart * sum_bytes;
    for (int64_t column = 0; column < apart; ++column) {
      for (int64_t row = 0; row < rows; row += mr) run_tiles(row, column, nr, 1);
    }
    sweep.b_vector = b_column;
    sweep.c_column = 0;
    done = apart * nr;
  }

  if (order != 1 || rows <= mr) {
    sweep.b_next = nr * b_column;
    sweep.c_next = nr * sum_bytes;
    for (int64_t row = 0; row < rows; row += mr) {
      for_each_column_run(*set, mr, nr, block.columns - done,
                          [&](int64_t column, int64_t tiles, int vectors, int lanes) {
                            sweep.last_lanes = lanes;
                            run_tiles(row, done + column, vectors, tiles);
                          });
    }
    return;
  }
  sweep.a_next = mr * sweep.a_row;
  sweep.c_next = mr * sweep.c_row;
  const int64_t whole = rows / mr, leading = block.prefetch != 0 && rows > kFewRows ? 1 : 0;
  for_each_column_run(*set, mr, nr, block.columns,
                      [&](int64_t column, int64_t tiles, int vectors, int lanes) {
                        sweep.last_lanes = lanes;
                        for (; tiles > 0; --tiles, column += nr) {
                          if (leading > 0) run_tiles(0, column, vectors, leading);
                          if (whole > leading) run_tiles(leading * mr, column, vectors, whole - leading);
                          if (whole * mr < rows) run_tiles(whole * mr, column, vectors, 1);
                        }
                      });
}

}  // namespace gd::cpu
