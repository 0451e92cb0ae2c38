// What the loading and the multiplying threads of warpgroup.cu agree on: the order of tiles, and a ring
// of stages in shared memory.
//
// A stage is 64 values of K of a tile of A, then of B, in rows of 128 bytes whose 16-byte chunks are
// swizzled by the row's number. An input stored along K has a row for each place on its side. Any other
// has a slab of 64 rows, one for each K, for every 64 places.
#pragma once

#include "backends/cuda/kernels/elements.cuh"
#include "backends/cuda/kernels/hopper_instructions.cuh"

namespace gd::cuda {

inline constexpr int kSlabBytes = kWarpgroupStep * kWarpgroupRowBytes;

struct Tile {
  int item, row, column;
};

// This block's tiles, and its part of their K.
template <int kTileN>
struct Schedule {
  explicit GD_DEVICE Schedule(const WarpgroupArguments& arguments)
      : arguments(arguments),
        first_tile(divide(blockIdx.x, arguments.splits).quotient),
        split(divide(blockIdx.x, arguments.splits).remainder),
        first_step(split * arguments.steps_per_split),
        steps(least(arguments.steps - first_step, arguments.steps_per_split)) {}

  GD_DEVICE Tile tile(uint32_t index) const {
    const auto [item, in_item] = divide(index, arguments.tiles_per_item);
    const auto [band, in_band] = divide(in_item, arguments.tiles_per_band);
    const int height = least(arguments.row_tiles - band * kWarpgroupBand, +kWarpgroupBand);
    return {item, (band * kWarpgroupBand + in_band % height) * arguments.consumers * kWarpgroupRows,
            in_band / height * kTileN};
  }

  // Calls first(tile) and then each(tile) for the first tile, and each(tile) for the others. `first` can
  // thus wait for the previous kernel with all the arithmetic done. With a split there is one tile.
  template <class First, class Each>
  GD_DEVICE void for_each_tile(First first, Each each) const {
    Tile current = tile(first_tile);
    first(current);
    for (uint32_t index = first_tile;;) {
      each(current);
      index += gridDim.x;
      if (index >= arguments.tiles) return;
      current = tile(index);
    }
  }

  const WarpgroupArguments& arguments;
  uint32_t first_tile;
  int split, first_step, steps;
};

// The same in all lanes. Through a shuffle the compiler knows that, and cannot recompute it in a hot loop.
GD_DEVICE uint32_t uniform(uint32_t value) { return __shfl_sync(kWholeWarp, value, 0); }

// One warp's place in the ring. A step of a small tile lasts tens of cycles, so this only ever adds.
class Ring {
 public:
  explicit GD_DEVICE Ring(const WarpgroupArguments& arguments)
      : arguments_(arguments),
        stage_(uniform(shared_address(shared_memory()))),
        barrier_(stage_ + arguments.barrier_offset),
        left_(arguments.stages) {}

  GD_DEVICE uint32_t stage() const { return stage_; }
  GD_DEVICE Barrier filled() const { return barrier_; }
  GD_DEVICE Barrier emptied() const { return barrier_ + 8; }

  GD_DEVICE void await_filled() const { await_phase(filled(), lap_); }
  // On the first lap this returns at once.
  GD_DEVICE void await_emptied() const { await_phase(emptied(), lap_ ^ 1); }

  GD_DEVICE void advance() {
    stage_ += arguments_.stage_bytes;
    barrier_ += 16;
    if (--left_ > 0) return;
    left_ = arguments_.stages;
    stage_ -= arguments_.exchange_offset;
    barrier_ -= 16 * left_;
    lap_ ^= 1;
  }

 private:
  const WarpgroupArguments& arguments_;
  uint32_t stage_;
  Barrier barrier_;
  int left_;
  int lap_ = 0;
};

// After the ring's barriers, each multiplying warp has one for the partial sums that it is sent.
GD_DEVICE Barrier exchange_barrier(const WarpgroupArguments& arguments, int warp) {
  return shared_address(shared_memory()) + arguments.barrier_offset + 16 * kWarpgroupMaxStages + 8 * warp;
}

// The copy engine takes only inputs aligned to 16 bytes. A warpgroup of threads gathers the others.
GD_DEVICE bool is_gathered(const Input& input) { return input.alignment < 16; }
GD_DEVICE bool gathers(const Product& product) { return is_gathered(product.a) || is_gathered(product.b); }

}  // namespace gd::cuda
