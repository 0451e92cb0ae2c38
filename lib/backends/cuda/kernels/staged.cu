// Products whose K is short: tiny batched matrices, huge M with tiny N, and outer products.
//
// These are bound by memory, and their rows are too short to load well. So a block first copies its whole
// share of A and B to shared memory with wide accesses, and then computes with neighbouring threads on
// neighbouring elements of C. Sizes are run-time values: only the tile is compiled in.
#include "backends/cuda/kernels/epilogue.cuh"

namespace gd::cuda {
namespace {

// The part of C that this block computes.
struct Share {
  int64_t item, row, column;
  int items, rows, columns;
};

GD_DEVICE Share find_share(const StagedArguments& arguments) {
  const Product& product = arguments.product;
  const auto [band, column_block] = divide(blockIdx.x, arguments.column_blocks);
  const auto [item_block, row_block] = divide(band, arguments.row_blocks);
  const int64_t item = int64_t{item_block} * arguments.items;
  const int64_t row = int64_t{row_block} * arguments.rows;
  const int64_t column = int64_t{column_block} * arguments.columns;
  return {item,
          row,
          column,
          count_before(product.batch, item, arguments.items),
          count_before(product.a.side, row, arguments.rows),
          count_before(product.b.side, column, arguments.columns)};
}

// A block's share of one input: first where it lies in global memory, then where in shared memory.
template <class T>
class Stage {
 public:
  GD_DEVICE Stage(const Input& input, const StagedInput& layout, const Share& share, int64_t first, int count,
                  int k)
      : input_(input),
        layout_(layout),
        from_(input.data + share.item * input.item_pitch + first * (input.along_k ? input.row_pitch : kSize)),
        // A flat copy keeps the span's place within 16 bytes, so that both ends of each copy are aligned.
        to_(shared_memory() + layout.offset +
            (layout.copy == StagedInput::kFlat ? misalignment(from_, 16) : 0)),
        items_(layout.item_pitch == 0 ? 1 : share.items),
        rows_(input.along_k ? count : k),
        row_bytes_((input.along_k ? k : count) * kSize) {}

  GD_DEVICE void prefetch() const {
    const int64_t span = (items_ - 1) * input_.item_pitch + (rows_ - 1) * input_.row_pitch + row_bytes_;
    const int head = (16 - misalignment(from_, 16)) % 16;
    if (span == bytes() && span >= head + 16) prefetch_to_l2(from_ + head, (span - head) / 16 * 16);
  }

  GD_DEVICE void copy() const {
    if (layout_.copy == StagedInput::kFlat) return copy_span();
    const bool chunks = layout_.copy == StagedInput::kChunks;
    const int copies = items_ * layout_.rows_per_item.value * layout_.copies_per_row.value;
#pragma unroll 2
    for (int index = threadIdx.x; index < copies; index += blockDim.x) {
      const auto [line, place] = divide(index, layout_.copies_per_row);
      const auto [item, row] = divide(line, layout_.rows_per_item);
      const int byte = place * (chunks ? 16 : kSize);
      if (row >= rows_ || byte >= row_bytes_) continue;
      const char* from = from_ + item * input_.item_pitch + row * input_.row_pitch + byte;
      char* to = to_ + item * layout_.item_pitch + row * layout_.row_pitch + byte;
      if (!chunks) {
        copy_element(to, from);
      } else if (row_bytes_ - byte >= 16 || row + 1 < rows_ || item + 1 < items_) {
        copy_async<16>(to, from, least(row_bytes_ - byte, 16));
      } else {
#pragma unroll 1
        for (int tail = 0; tail < row_bytes_ - byte; tail += kSize) copy_element(to + tail, from + tail);
      }
    }
  }

  // The first of the K elements at one place along the input's side, and the bytes from each to the next.
  GD_DEVICE const char* line(int item, int place) const {
    return to_ + item * layout_.item_pitch + place * (input_.along_k ? layout_.row_pitch : kSize);
  }
  GD_DEVICE int k_pitch() const { return input_.along_k ? kSize : layout_.row_pitch; }
  // Whether elements 2i and 2i + 1 of every line form an aligned word.
  GD_DEVICE bool has_pairs() const { return input_.along_k && input_.alignment >= 4 && row_bytes_ % 4 == 0; }

 private:
  static constexpr int kSize = sizeof(T);

  GD_DEVICE int bytes() const { return items_ * rows_ * row_bytes_; }

  static GD_DEVICE void copy_element(char* to, const char* from) {
    if constexpr (kSize >= 4) {
      copy_async<kSize>(to, from, kSize);
    } else {
      *reinterpret_cast<T*>(to) = *reinterpret_cast<const T*>(from);
    }
  }

  GD_DEVICE void copy_span() const {
    const int head = least((16 - misalignment(from_, 16)) % 16, bytes());
    const int middle = (bytes() - head) / 16 * 16;
    for (int byte = head + threadIdx.x * 16; byte < head + middle; byte += blockDim.x * 16) {
      copy_async<16>(to_ + byte, from_ + byte, 16);
    }
    // The elements before and after the whole chunks, of which there are fewer than a warp's threads.
    int byte = threadIdx.x * kSize;
    if (byte >= head) byte += middle;
    if (byte < bytes()) copy_element(to_ + byte, from_ + byte);
  }

  const Input& input_;
  const StagedInput& layout_;
  const char* from_;
  char* to_;
  int items_, rows_, row_bytes_;
};

// A thread's rows are far apart and its columns adjacent, so that a warp's stores are contiguous.
template <class T, int kTileM, int kTileN>
GD_DEVICE void multiply_by_threads(const StagedArguments& arguments, const Share& share, const Stage<T>& a,
                                   const Stage<T>& b) {
  const int row_step = arguments.row_tiles.value;
  const int tiles = share.items * row_step * arguments.column_tiles.value;
  for (int tile = threadIdx.x; tile < tiles; tile += blockDim.x) {
    const auto [band, column_tile] = divide(tile, arguments.column_tiles);
    const auto [item, row] = divide(band, arguments.row_tiles);
    const int column = column_tile * kTileN;
    if (row >= share.rows || column >= share.columns) continue;

    // Places past an edge repeat the last one, and are not stored.
    const char* a_lines[kTileM];
    const char* b_lines[kTileN];
#pragma unroll
    for (int i = 0; i < kTileM; ++i) a_lines[i] = a.line(item, least(row + i * row_step, share.rows - 1));
#pragma unroll
    for (int j = 0; j < kTileN; ++j) b_lines[j] = b.line(item, least(column + j, share.columns - 1));

    Sum<T> sums[kTileM][kTileN] = {};
#pragma unroll 2
    for (int k = 0; k < static_cast<int>(arguments.product.k); ++k) {
      Sum<T> b_values[kTileN];
#pragma unroll
      for (int j = 0; j < kTileN; ++j) {
        b_values[j] = widen(*reinterpret_cast<const T*>(b_lines[j] + k * b.k_pitch()));
      }
#pragma unroll
      for (int i = 0; i < kTileM; ++i) {
        const Sum<T> a_value = widen(*reinterpret_cast<const T*>(a_lines[i] + k * a.k_pitch()));
#pragma unroll
        for (int j = 0; j < kTileN; ++j) sums[i][j] += a_value * b_values[j];
      }
    }
    store_rows<T>(arguments.product.c, share.item + item, share.row + row, row_step, share.rows - row,
                  share.column + column, least(share.columns - column, kTileN), sums);
  }
}

// Elements k and k + 1 of a line as one word, with zeros past its end.
template <class T>
GD_DEVICE uint32_t load_pair(const Stage<T>& stage, const char* line, int k, int length) {
  if (k >= length) return 0;
  const char* first = line + k * stage.k_pitch();
  if (stage.has_pairs()) return *reinterpret_cast<const uint32_t*>(first);
  const uint32_t second = k + 1 < length ? *reinterpret_cast<const uint16_t*>(first + stage.k_pitch()) : 0;
  return *reinterpret_cast<const uint16_t*>(first) | second << 16;
}

template <class T>
GD_DEVICE void multiply_by_warps(const StagedArguments& arguments, const Share& share, const Stage<T>& a,
                                 const Stage<T>& b) {
  const int length = arguments.product.k;
  const int group = threadIdx.x % kWarp / 4;
  const int member = threadIdx.x % 4;
  const int tiles = share.items * arguments.row_tiles.value * arguments.column_tiles.value;
  for (int tile = threadIdx.x / kWarp; tile < tiles; tile += blockDim.x / kWarp) {
    const auto [band, column_tile] = divide(tile, arguments.column_tiles);
    const auto [item, row_tile] = divide(band, arguments.row_tiles);
    const int row = row_tile * kStagedWarpTile + group;
    const int first_column = column_tile * kStagedWarpTile;

    // The two 8-column halves take B's columns in pairs by turns, which leaves each lane four adjacent ones.
    const char* a_lines[2];
    const char* b_lines[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      a_lines[half] = a.line(item, least(row + 8 * half, share.rows - 1));
      b_lines[half] =
          b.line(item, least(first_column + group / 2 * 4 + 2 * half + group % 2, share.columns - 1));
    }
    float halves[2][4] = {};
#pragma unroll 1
    for (int step = 0; step < length; step += 16) {
      const int k = step + 2 * member;
      const uint32_t a_pairs[4] = {load_pair(a, a_lines[0], k, length), load_pair(a, a_lines[1], k, length),
                                   load_pair(a, a_lines[0], k + 8, length),
                                   load_pair(a, a_lines[1], k + 8, length)};
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const uint32_t b_pairs[2] = {load_pair(b, b_lines[half], k, length),
                                     load_pair(b, b_lines[half], k + 8, length)};
        warp_multiply<T>(halves[half], a_pairs, b_pairs);
      }
    }
    const int column = first_column + 4 * member;
    if (row >= share.rows || column >= share.columns) continue;
    float sums[2][4] = {{halves[0][0], halves[0][1], halves[1][0], halves[1][1]},
                        {halves[0][2], halves[0][3], halves[1][2], halves[1][3]}};
    store_rows<T>(arguments.product.c, share.item + item, share.row + row, 8, share.rows - row,
                  share.column + column, least(share.columns - column, 4), sums);
  }
}

template <class T, int kTileM, int kTileN>
GD_KERNEL(sizeof(T) == 8 ? 96 : 64)
void staged_gemm(GD_ARGUMENTS(StagedArguments) arguments) {
  const Product& product = arguments.product;
  const Share share = find_share(arguments);
  const Stage<T> a(product.a, arguments.a, share, share.row, share.rows, product.k);
  const Stage<T> b(product.b, arguments.b, share, share.column, share.columns, product.k);
  if (product.prefetch && threadIdx.x == 0) {
    a.prefetch();
    b.prefetch();
  }
  await_previous_kernel();
  a.copy();
  b.copy();
  await_copies();
  __syncthreads();
  if constexpr (kTileM == kStagedWarpTile) {
    multiply_by_warps(arguments, share, a, b);
  } else {
    multiply_by_threads<T, kTileM, kTileN>(arguments, share, a, b);
  }
}

}  // namespace

Kernel<StagedArguments> staged_kernel(DType type, int tile_m, int tile_n) {
  return for_input_type(type, [=]<class T>(T /*element*/) -> Kernel<StagedArguments> {
    if (tile_m == 1 && tile_n == 1) return as_kernel<StagedArguments>(staged_gemm<T, 1, 1>);
    if (tile_m == 4 && tile_n == 1) return as_kernel<StagedArguments>(staged_gemm<T, 4, 1>);
    if (tile_m == 4 && tile_n == 2) return as_kernel<StagedArguments>(staged_gemm<T, 4, 2>);
    if (tile_m == 4 && tile_n == 4) return as_kernel<StagedArguments>(staged_gemm<T, 4, 4>);
    if constexpr (sizeof(T) == 2) {
      if (tile_m == 4 && tile_n == 8) return as_kernel<StagedArguments>(staged_gemm<T, 4, 8>);
      if (tile_m == kStagedWarpTile && tile_n == kStagedWarpTile) {
        return as_kernel<StagedArguments>(staged_gemm<T, kStagedWarpTile, kStagedWarpTile>);
      }
    }
    return {};
  });
}

}  // namespace gd::cuda
