// A small C from a long K, in any layout and alignment.
//
// Blocks, and the threads within them, spread along K, each with a 4x4 tile of sums. The sums meet in
// shared memory, and then in finish.cu, always in the same order.
#include "backends/cuda/kernels/epilogue.cuh"

namespace gd::cuda {
namespace {

constexpr int kTile = kSplitKTile;

// Loads values[place along the side][k] for kTile places from `first`, and kTile values of K from `k`,
// `k_step` apart. Values of K from `k_end` on are zero; places past the side repeat the last one.
template <class T>
GD_DEVICE void load_tile(const Input& input, const char* item, int64_t first, int64_t k, int k_step,
                         int64_t k_end, Sum<T> (&values)[kTile][kTile]) {
  using Line = Run<T, kTile>;
  // Left to see through the pitch, the compiler keeps an address for every load of every case, and spills.
  const int64_t row_pitch = opaque(input.row_pitch);
  const int64_t side_pitch = input.along_k ? row_pitch : sizeof(T);
  const int64_t k_pitch = input.along_k ? sizeof(T) : row_pitch;
  const char* corner = item + first * side_pitch + k * k_pitch;
  const int last = opaque(count_before(input.side, first, kTile) - 1);
  const bool whole_lines =
      input.alignment >= static_cast<int>(alignof(Line)) && k + (kTile - 1) * k_step < k_end;
  if (whole_lines && input.along_k) {
#pragma unroll
    for (int i = 0; i < kTile; ++i) {
      const Line line = load_run<T, kTile>(corner + least(i, last) * side_pitch);
#pragma unroll
      for (int j = 0; j < kTile; ++j) values[i][j] = widen(line.at[j]);
    }
  } else if (whole_lines && last == kTile - 1) {
#pragma unroll
    for (int j = 0; j < kTile; ++j) {
      const Line line = load_run<T, kTile>(corner + j * k_step * k_pitch);
#pragma unroll
      for (int i = 0; i < kTile; ++i) values[i][j] = widen(line.at[i]);
    }
  } else {
#pragma unroll
    for (int j = 0; j < kTile; ++j) {
#pragma unroll
      for (int i = 0; i < kTile; ++i) {
        const char* element = corner + least(i, last) * side_pitch + j * k_step * k_pitch;
        values[i][j] = k + j * k_step < k_end ? widen(*reinterpret_cast<const T*>(element)) : 0;
      }
    }
  }
}

template <class T>
GD_KERNEL(128)
void split_k_gemm(GD_ARGUMENTS(SplitKArguments) arguments) {
  const Product& product = arguments.product;
  const auto [item_and_split, group] = divide(blockIdx.x, arguments.tile_groups);
  const auto [item, split] = divide(item_and_split, arguments.splits);
  const int tiles = 1 << arguments.tile_bits;
  const int lanes = kSplitKThreads >> arguments.tile_bits;
  const int lane = threadIdx.x >> arguments.tile_bits;
  const auto [row_tile, column_tile] =
      divide(group * tiles + (threadIdx.x & (tiles - 1)), arguments.column_tiles);
  const int64_t row = int64_t{row_tile} * kTile;
  const int64_t column = int64_t{column_tile} * kTile;
  await_previous_kernel();

  Sum<T> sums[kTile][kTile] = {};
  if (row < product.a.side) {
    // A thread's values of K are adjacent if that lets it load them at once. If not, the lanes' are.
    const bool adjacent = product.a.along_k || product.b.along_k;
    const int k_step = adjacent ? 1 : lanes;
    const int64_t k_begin = split * arguments.k_per_split;
    const int64_t k_end = least(k_begin + arguments.k_per_split, product.k);
    const char* a_item = product.a.data + item * product.a.item_pitch;
    const char* b_item = product.b.data + item * product.b.item_pitch;
    for (int64_t k = k_begin + lane * (adjacent ? kTile : 1); k < k_end; k += lanes * kTile) {
      Sum<T> a[kTile][kTile];
      Sum<T> b[kTile][kTile];
      load_tile<T>(product.a, a_item, row, k, k_step, k_end, a);
      load_tile<T>(product.b, b_item, column, k, k_step, k_end, b);
#pragma unroll
      for (int index = 0; index < kTile * kTile * kTile; ++index) {
        const int step = index / (kTile * kTile), i = index / kTile % kTile, j = index % kTile;
        sums[i][j] += a[i][step] * b[j][step];
      }
    }
  }

  // [element of the tile][thread], padded so that neither direction has bank conflicts.
  constexpr int kPitch = kSplitKThreads + 1;
  auto* exchange = reinterpret_cast<Sum<T>*>(shared_memory());
#pragma unroll
  for (int i = 0; i < kTile * kTile; ++i) exchange[i * kPitch + threadIdx.x] = sums[i / kTile][i % kTile];
  __syncthreads();
  if (row >= product.a.side) return;
#pragma unroll 1
  for (int element = lane; element < kTile * kTile; element += lanes) {
    const int64_t i = row + element / kTile;
    const int64_t j = column + element % kTile;
    if (i >= product.a.side || j >= product.b.side) continue;
    Sum<T> total[1] = {};
    for (int thread = threadIdx.x & (tiles - 1); thread < kSplitKThreads; thread += tiles) {
      total[0] += exchange[element * kPitch + thread];
    }
    if (arguments.partial_sums == nullptr) {
      store_sums(product.c, item, i, j, 1, total);
    } else {
      const int64_t index = (item * product.a.side + i) * product.b.side + j;
      static_cast<Sum<T>*>(arguments.partial_sums)[index * arguments.splits.value + split] = total[0];
    }
  }
}

}  // namespace

Kernel<SplitKArguments> split_k_kernel(DType type) {
  return for_input_type(type,
                        []<class T>(T /*element*/) { return as_kernel<SplitKArguments>(split_k_gemm<T>); });
}

}  // namespace gd::cuda
