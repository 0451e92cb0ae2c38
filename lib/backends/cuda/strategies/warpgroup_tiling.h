// How Warpgroup divides a call, and what that costs.
#pragma once

#include <algorithm>

#include "backends/cuda/call.h"
#include "backends/cuda/hardware.h"
#include "core/arithmetic.h"

namespace gd::cuda {

// What a config makes of a call.
struct Tiling {
  Tiling(const Call& call, int tile_m, int tile_n, int splits)
      : tile_m(tile_m),
        tile_n(tile_n),
        splits(splits),
        // The instruction reads 64 rows regardless, but what lies past M only reaches sums that are not
        // stored.
        a_rows(call.problem.trans_a ? tile_m : std::min<int64_t>(tile_m, round_up(call.problem.m, 8))),
        threads(tile_m / kWarpgroupRows * kWarpgroupThreads +
                (call.inputs_aligned() ? 64 : kWarpgroupThreads)),
        row_tiles(ceil_div(call.problem.m, tile_m)),
        column_tiles(ceil_div(call.problem.n, tile_n)),
        tiles(call.problem.batch * row_tiles * column_tiles),
        all_steps(ceil_div(call.problem.k, kWarpgroupStep)),
        steps(ceil_div(all_steps, splits)) {}

  Tiling(const Call& call, const Config& config)
      : Tiling(call, config.get("tile_m"), config.get("tile_n"), config.get("split_k")) {}

  int stage_bytes() const { return (a_rows + tile_n) * kWarpgroupRowBytes; }
  int warps() const { return tile_m / 16; }
  int exchange_bytes() const {
    return splits == 1 ? 0 : round_up(warps() * tile_n / kWarpgroupPiece, splits) * kWarpgroupPieceBytes;
  }
  int bias_bytes() const { return warps() * tile_n * sizeof(float); }
  int shared_bytes(int stages) const {
    const int used =
        stages * stage_bytes() + exchange_bytes() + bias_bytes() + kWarpgroupMaxStages * 16 + warps() * 8;
    // The instruction reads a whole tile's rows of A from the last stage too.
    return std::max(used, (stages - 1) * stage_bytes() + tile_m * kWarpgroupRowBytes);
  }
  bool every_split_has_work() const { return (splits - 1) * steps < all_steps; }
  int resident(const Hardware& hardware, int stages) const {
    return blocks_per_sm(hardware, {threads, warpgroup_registers(tile_n), shared_bytes(stages)});
  }

  int tile_m, tile_n, splits;
  int a_rows;
  int threads;
  int64_t row_tiles, column_tiles, tiles;
  int64_t all_steps;
  int64_t steps;  // of each split
};

double estimate_warpgroup_us(const Hardware& hardware, const Call& call, const Tiling& tiling, int stages);

}  // namespace gd::cuda
