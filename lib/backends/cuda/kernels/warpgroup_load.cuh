// Fills the ring of warpgroup_pipeline.cuh.
#pragma once

#include "backends/cuda/kernels/unaligned.cuh"
#include "backends/cuda/kernels/warpgroup_pipeline.cuh"

namespace gd::cuda {

// Rows of 128 bytes of an input as it is stored: x runs along them, y across, and z through the batch.
struct Box {
  int x, y, z;
  int rows;
};

// One input's part of the stages of a tile.
class Feed {
 public:
  template <int kTileN>
  GD_DEVICE Feed(const Schedule<kTileN>& schedule, const Tile& tile, bool is_b)
      : input(is_b ? schedule.arguments.product.b : schedule.arguments.product.a),
        map(is_b ? &schedule.arguments.b_map : &schedule.arguments.a_map),
        offset_(is_b ? schedule.arguments.a_rows * kWarpgroupRowBytes : 0),
        places_(is_b ? kTileN : schedule.arguments.a_rows),
        first_(is_b ? tile.column : tile.row),
        item_(input.item_pitch == 0 ? 0 : tile.item),
        along_k_(input.along_k) {}

  GD_DEVICE int bytes() const { return places_ * kWarpgroupRowBytes; }

  // Calls use(box, its offset in the stage) for each box of one step along K.
  template <class Use>
  GD_DEVICE void for_each_box(int step, Use use) const {
    const int k = step * kWarpgroupStep;
    const int rows = along_k_ ? places_ : kWarpgroupStep;
    Box box{along_k_ ? k : first_, along_k_ ? first_ : k, item_, rows};
    int done = 0;
#pragma unroll 1
    do {
      use(box, offset_ + done * kWarpgroupRowBytes);
      box.x += kWarpgroupStep;
      done += rows;
    } while (done < places_);
  }

  const Input& input;
  const CUtensorMap* map;

 private:
  int offset_, places_, first_, item_;
  bool along_k_;
};

struct StoredShape {
  int rows;
  int64_t row_bytes;
};

GD_DEVICE StoredShape stored_shape(const Input& input, int k) {
  return {static_cast<int>(input.along_k ? input.side : k), 2 * (input.along_k ? k : input.side)};
}

// Whether an asynchronous copy of the box would span the end of the input's last row.
GD_DEVICE bool spans_end(const Input& input, int k, const Box& box) {
  const auto [rows, row_bytes] = stored_shape(input, k);
  return (row_bytes & (input.alignment - 1)) != 0 && box.y + box.rows >= rows &&
         2 * int64_t{box.x} + kWarpgroupRowBytes > row_bytes;
}

// The same as copy_box, by 128 threads that move kBytes at a time.
template <int kBytes>
GD_DEVICE void gather_box(char* to, const Input& input, int k, const Box& box, int thread) {
  constexpr int kThreadsPerRow = kWarpgroupRowBytes / kBytes;
  constexpr int kRowStep = kWarpgroupThreads / kThreadsPerRow;
  const auto [stored_rows, row_bytes] = stored_shape(input, k);
  const int byte = thread % kThreadsPerRow * kBytes;
  const int valid = count_before(row_bytes, 2 * int64_t{box.x} + byte, kBytes);
  const int rows = valid == 0 ? 0 : least(stored_rows - box.y, box.rows);
  const char* item = input.data + box.z * input.item_pitch;
  const auto target = [&](int row) { return to + row * kWarpgroupRowBytes + (byte ^ (row % 8 * 16)); };

  int row = thread / kThreadsPerRow;
  const char* from = item + (box.y + row) * input.row_pitch + 2 * int64_t{box.x} + byte;
  if constexpr (kBytes < 16) {
#pragma unroll 4
    for (; row < box.rows; row += kRowStep, from += kRowStep * input.row_pitch) {
      copy_async<kBytes>(target(row), row < rows ? from : item, row < rows ? valid : 0);
    }
  } else {
    // Asynchronous copies need 4-byte alignment, so odd rows pass through registers.
    constexpr int kInFlight = 4;
    const SafeLoads safe(item, (stored_rows - 1) * input.row_pitch + row_bytes);
#pragma unroll 1
    for (; row < box.rows; row += kInFlight * kRowStep) {
      UnalignedRead reads[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i, from += kRowStep * input.row_pitch) {
        reads[i].start(from, row + i * kRowStep < rows ? valid : 0, safe);
      }
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (row + i * kRowStep < box.rows)
          *reinterpret_cast<uint4*>(target(row + i * kRowStep)) = reads[i].finish();
      }
    }
  }
}

GD_DEVICE void copy_stage(const Feed& feed, int step, const Ring& ring) {
  arrive_expecting(ring.filled(), feed.bytes());
  feed.for_each_box(step, [&](const Box& box, int offset) {
    copy_box(ring.stage() + offset, feed.map, box.x, box.y, box.z, ring.filled());
  });
}

GD_DEVICE void gather_stage(const Feed& feed, int k, int step, const Ring& ring, int thread) {
  feed.for_each_box(step, [&](const Box& box, int offset) {
    char* to = shared_memory() + (ring.stage() - shared_address(shared_memory())) + offset;
    if (feed.input.alignment < 4 || spans_end(feed.input, k, box)) {
      gather_box<16>(to, feed.input, k, box, thread);
    } else if (feed.input.alignment == 8) {
      gather_box<8>(to, feed.input, k, box, thread);
    } else {
      gather_box<4>(to, feed.input, k, box, thread);
    }
  });
}

// Asks for the start of the block's first tile, while the previous kernel still runs.
template <int kTileN>
GD_DEVICE void prefetch_tile(const Schedule<kTileN>& schedule, const Tile& tile, bool is_b) {
  const Feed feed(schedule, tile, is_b);
  // A whole row or column of tiles shares the input, so they take its steps by turns.
  const WarpgroupArguments& arguments = schedule.arguments;
  const int sharers = is_b ? arguments.row_tiles : arguments.tiles_per_band.value / kWarpgroupBand;
  const int turn = is_b ? tile.row / (arguments.consumers * kWarpgroupRows) : tile.column / kTileN;
  for (int step = turn; step < least(schedule.steps, arguments.prefetch_steps); step += sharers) {
    feed.for_each_box(schedule.first_step + step,
                      [&](const Box& box, int /*offset*/) { prefetch_box(feed.map, box.x, box.y, box.z); });
  }
}

// The life of a loading warp. The first drives the copy engine for A and the second for B, and with
// kGathers all four gather what the engine cannot take.
template <int kTileN, bool kGathers>
GD_DEVICE void load_tiles(const Schedule<kTileN>& schedule, int warp) {
  const Product& product = schedule.arguments.product;
  const bool is_b = warp == 1;
  const bool copies = !kGathers || (warp < 2 && !is_gathered(is_b ? product.b : product.a));
  Ring ring(schedule.arguments);
  schedule.for_each_tile(
      [&](const Tile& tile) {
        if (copies && schedule.arguments.prefetch_steps > 0 && is_elected())
          prefetch_tile(schedule, tile, is_b);
        await_previous_kernel();
      },
      [&](const Tile& tile) {
        const Feed own(schedule, tile, is_b);
#pragma unroll 1
        for (int step = schedule.first_step; step < schedule.first_step + schedule.steps; ++step) {
          ring.await_emptied();
          if (copies && is_elected()) copy_stage(own, step, ring);
          if constexpr (kGathers) {
#pragma unroll 1
            for (int input = 0; input < 2; ++input) {
              const Feed feed(schedule, tile, input == 1);
              if (is_gathered(feed.input))
                gather_stage(feed, product.k, step, ring, threadIdx.x % kWarpgroupThreads);
            }
            hold_for_copies(ring.filled());
            arrive(ring.filled());
          }
          ring.advance();
        }
      });
  if constexpr (kGathers) await_copies();
}

}  // namespace gd::cuda
