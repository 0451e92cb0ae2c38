// A few rows of A against a B that is stored along K, as in a language model's decoding.
//
// One launch streams B once. A group of threads shares each column, so that even a B with few columns has
// all its bytes in flight at once, and sums through shuffles and shared memory.
#include "backends/cuda/kernels/epilogue.cuh"

namespace gd::cuda {
namespace {

constexpr int kChunksInFlight = 4;
// Enough to keep memory busy until the kernel proper starts, without flooding L2.
constexpr int kPrefetchBytesPerThread = 256;

template <class T, int kRows, int kColumns>
GD_DEVICE void multiply_chunk(const char* const (&a_rows)[kRows], int64_t byte,
                              const uint4 (&b_chunks)[kColumns], Sum<T> (&sums)[kRows][kColumns]) {
  using Chunk = Run<T, 16 / sizeof(T)>;
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    const auto a = load_run<T, 16 / sizeof(T)>(a_rows[i] + byte);
#pragma unroll
    for (int j = 0; j < kColumns; ++j) {
      const auto b = same_bits<Chunk>(b_chunks[j]);
#pragma unroll
      for (size_t k = 0; k < 16 / sizeof(T); ++k) sums[i][j] += widen(a.at[k]) * widen(b.at[k]);
    }
  }
}

template <class T, int kRows>
GD_KERNEL(kRows == 1   ? 56
          : kRows == 2 ? 72
                       : 128)
void dot_gemm(GD_ARGUMENTS(DotArguments) arguments) {
  constexpr int kColumns = kRows >= kDotRowsForTwoColumns ? 2 : 1;
  const Product& product = arguments.product;
  const int lanes = 1 << arguments.lane_bits;
  const int lane = threadIdx.x & (lanes - 1);
  const auto [item, block] = divide(blockIdx.x, arguments.blocks_per_item);
  const int64_t column = ((int64_t{block} * blockDim.x + threadIdx.x) >> arguments.lane_bits) * kColumns;
  const int row_bytes = product.k * sizeof(T);

  // Places past an edge repeat the last one, and are not stored.
  const char* a_rows[kRows];
  const char* b_rows[kColumns];
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    a_rows[i] = product.a.data + item * product.a.item_pitch +
                least<int64_t>(i, product.a.side - 1) * product.a.row_pitch;
  }
#pragma unroll
  for (int j = 0; j < kColumns; ++j) {
    b_rows[j] = product.b.data + item * product.b.item_pitch +
                least(column + j, product.b.side - 1) * product.b.row_pitch;
    if (product.prefetch && lane == 0)
      prefetch_to_l2(b_rows[j], least(row_bytes, lanes * kPrefetchBytesPerThread));
  }
  if (product.prefetch && blockIdx.x == 0 && threadIdx.x < product.a.side) {
    prefetch_to_l2(product.a.data + threadIdx.x * product.a.row_pitch, row_bytes);
  }
  await_previous_kernel();

  Sum<T> sums[kRows][kColumns] = {};
  const int step = lanes * 16;
  for (int first = lane * 16; first < row_bytes; first += kChunksInFlight * step) {
    // Chunks past the end are read as the last one, so that no load waits behind a branch.
    uint4 b_chunks[kChunksInFlight][kColumns];
#pragma unroll
    for (int chunk = 0; chunk < kChunksInFlight; ++chunk) {
#pragma unroll
      for (int j = 0; j < kColumns; ++j) {
        b_chunks[chunk][j] = load_streaming(b_rows[j] + least(first + chunk * step, row_bytes - 16));
      }
    }
#pragma unroll
    for (int chunk = 0; chunk < kChunksInFlight; ++chunk) {
      Sum<T> parts[kRows][kColumns] = {};
      multiply_chunk<T>(a_rows, least(first + chunk * step, row_bytes - 16), b_chunks[chunk], parts);
#pragma unroll
      for (int i = 0; i < kRows * kColumns; ++i) {
        sums[i / kColumns][i % kColumns] +=
            first + chunk * step < row_bytes ? parts[i / kColumns][i % kColumns] : 0;
      }
    }
  }

  // Lane i of each group ends up with sum i of the tile.
  Sum<T> own[1] = {};
#pragma unroll
  for (int i = 0; i < kRows * kColumns; ++i) {
    const Sum<T> total = sum_over_lanes(sums[i / kColumns][i % kColumns], lanes);
    if (lane % kWarp == i) own[0] = total;
  }
  if (lanes > kWarp) {
    auto* warp_sums = reinterpret_cast<Sum<T>*>(shared_memory()) + threadIdx.x;
    *warp_sums = own[0];
    __syncthreads();
    if (lane >= kRows * kColumns) return;
    for (int other = kWarp; other < lanes; other += kWarp) own[0] += warp_sums[other];
  }
  const int row = lane / kColumns;
  if (row < product.a.side && column + lane % kColumns < product.b.side) {
    store_sums(product.c, item, row, column + lane % kColumns, 1, own);
  }
}

}  // namespace

Kernel<DotArguments> dot_kernel(DType type, int rows) {
  return for_input_type(type, [=]<class T>(T /*element*/) -> Kernel<DotArguments> {
    if (rows == 1) return as_kernel<DotArguments>(dot_gemm<T, 1>);
    if (rows == 2) return as_kernel<DotArguments>(dot_gemm<T, 2>);
    if (rows == 4) return as_kernel<DotArguments>(dot_gemm<T, 4>);
    if (rows == kDotMaxRows) return as_kernel<DotArguments>(dot_gemm<T, kDotMaxRows>);
    return {};
  });
}

}  // namespace gd::cuda
