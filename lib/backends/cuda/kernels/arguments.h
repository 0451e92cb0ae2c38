// What the host hands to each kernel. The host's compiler and nvcc both read this file.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "core/kinds.h"

namespace gd::cuda {

// A __global__ function that takes one Arguments; null where none is built for the request.
template <class Arguments>
struct Kernel {
  const void* entry = nullptr;
};

// Division of numbers under 2^31 by a multiplication and a shift.
struct Divisor {
  Divisor() = default;
  explicit Divisor(int64_t divisor) : value(divisor) {
    while ((uint64_t{1} << shift) < value) ++shift;
    multiplier = (((uint64_t{1} << shift) - value) << 32) / value + 1;
  }

  uint32_t value = 1;
  uint32_t multiplier = 1;
  uint32_t shift = 0;
};

// A or B. Its "side" is its dimension other than K. Distances are in bytes.
struct Input {
  const char* data;
  int64_t side;
  int64_t row_pitch;
  int64_t item_pitch;
  bool along_k;   // its stored rows run along K
  int alignment;  // of every row's start, up to 16
};

// alpha or beta, converted on the host to each accumulator's type.
struct Scalar {
  double f64;
  float f32;
  uint32_t i32;
};

// C, and all that turns a sum of products into one of its elements. Distances are in elements.
struct Output {
  void* data;
  int64_t ld;
  int64_t batch_stride;
  Scalar alpha;
  Scalar beta;
  const void* bias;
  const float* row_scale;
  const float* column_scale;
  DType type;
  Bias bias_axis;
  Activation activation;
  bool has_row_scale;
  bool has_column_scale;
  bool only_alpha;  // nothing else of the epilogue applies
};

struct Product {
  Input a;
  Input b;
  Output c;
  int64_t k;
  int64_t batch;
  bool prefetch;           // pull inputs into L2 while the stream's previous kernel ends
  bool c_in_whole_chunks;  // every row of C starts and ends on 16 bytes
};

// ---- staged.cu

// How one block's share of an input is laid out in shared memory.
struct StagedInput {
  // kFlat: one contiguous span. kChunks: aligned rows, 16 bytes at a time. kElements: anything.
  enum Copy : int { kFlat, kChunks, kElements } copy;
  int offset;
  int row_pitch;
  int item_pitch;  // 0 when the batch shares the input
  Divisor copies_per_row;
  Divisor rows_per_item;
};

struct StagedArguments {
  Product product;
  StagedInput a;
  StagedInput b;
  // A block's share of C, and how many blocks an item has in each direction.
  int items, rows, columns;
  Divisor row_blocks, column_blocks;
  // The tiles in one item of that share.
  Divisor row_tiles, column_tiles;
};

// A tile of this size in both directions is a warp's, on tensor cores. Smaller ones are a thread's.
inline constexpr int kStagedWarpTile = 16;
Kernel<StagedArguments> staged_kernel(DType type, int tile_m, int tile_n);

// ---- dot.cu

struct DotArguments {
  Product product;
  int lane_bits;  // 2^lane_bits threads share each column's K
  Divisor blocks_per_item;
};

inline constexpr int kDotMaxRows = 8;
// With more rows, a thread takes two columns so as to load and convert A half as often.
inline constexpr int kDotRowsForTwoColumns = 4;
Kernel<DotArguments> dot_kernel(DType type, int rows);

// ---- split_k.cu

struct SplitKArguments {
  Product product;
  void* partial_sums;  // [batch][M][N][splits], or null if there is one split
  int64_t k_per_split;
  int tile_bits;  // a block has 2^tile_bits tiles, and its other threads spread along K
  Divisor column_tiles, tile_groups, splits;
};

inline constexpr int kSplitKTile = 4;
inline constexpr int kSplitKThreads = 256;
Kernel<SplitKArguments> split_k_kernel(DType type);

// ---- finish.cu

// Applies the epilogue to sums that lie in memory, `parts` adjacent ones for each element of C.
struct FinishArguments {
  Output c;
  const void* sums;
  int64_t m, n, batch;
  int64_t ld, batch_stride;  // of the sums, counting each element's parts as one
  int parts;                 // 0: every sum is zero
};

inline constexpr int kFinishThreads = 256;
// With at most one part a thread takes this many columns; with more, a warp takes one element.
inline constexpr int kFinishRun = 4;
Kernel<FinishArguments> finish_kernel(DType input_type, bool many_parts);

// ---- repack.cu

// A batch of matrices as stored, in bytes.
struct ByteMatrix {
  char* data;
  int64_t rows;
  int64_t row_bytes;
  int64_t row_pitch;
  int64_t item_pitch;
};

// Fills all of `to`, with zeros where `from` is smaller.
struct Repack {
  ByteMatrix from;
  ByteMatrix to;
  bool transpose;  // of single bytes, into aligned rows
  uint32_t blocks;
  uint32_t pieces;  // 16-byte chunks, or tiles if it transposes
  Divisor pieces_per_row, rows_per_item;
  int64_t items;
};

// Two at once, since A and B usually both need it. The second may have no blocks.
struct RepackArguments {
  Repack jobs[2];
};

inline constexpr int kRepackThreads = 256;
inline constexpr int kRepackChunksPerThread = 4;
inline constexpr int kTransposeTile = 64;
Kernel<RepackArguments> repack_kernel();

// ---- warpgroup.cu

struct WarpgroupArguments {
  CUtensorMap a_map;  // for an input that is aligned to 16 bytes; threads gather any other
  CUtensorMap b_map;
  Product product;
  bool bf16;
  int consumers;  // warpgroups that multiply, 64 rows each
  int a_rows;     // rows of A in a stage: under 64 when M is
  int stage_bytes;
  int stages;
  Divisor splits;  // the blocks of a cluster share a tile's K
  int steps;
  int steps_per_split;
  int prefetch_steps;
  // In shared memory, after the stages: the cluster's partial sums, each warp's bias, and the barriers.
  int exchange_offset, bias_offset, barrier_offset;
  uint32_t tiles;
  int row_tiles;
  Divisor tiles_per_item, tiles_per_band;
};

inline constexpr int kWarpgroupThreads = 128;
inline constexpr int kWarpgroupRows = 64;
inline constexpr int kWarpgroupMaxStages = 16;
// One step along K is a swizzled row of 128 bytes.
inline constexpr int kWarpgroupStep = 64;
inline constexpr int kWarpgroupRowBytes = 128;
// Tiles are taken down a band of this many rows of tiles before moving right, to share inputs in L2.
inline constexpr int kWarpgroupBand = 8;
// A warp finishes its sums in pieces of 16 rows by this many columns.
inline constexpr int kWarpgroupPiece = 32;
inline constexpr int kWarpgroupPieceBytes = 16 * kWarpgroupPiece * 4;
// These limits let two blocks share an SM up to 128 columns.
constexpr int warpgroup_registers(int tile_n) { return tile_n <= 64 ? 80 : tile_n <= 128 ? 96 : 168; }
Kernel<WarpgroupArguments> warpgroup_kernel(int tile_n);

}  // namespace gd::cuda
