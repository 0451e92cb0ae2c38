// What each instruction set's kernels offer to the rest of the back end. This is plain data, because it is
// the one header that baseline code shares with code compiled for wider instructions.
// All distances are in bytes.
#pragma once

#include <cstdint>
#include <span>

#include "core/kinds.h"

namespace gd::cpu {

inline constexpr int kMaxRows = 16;     // of a tile
inline constexpr int kMaxVectors = 16;  // across a tile
inline constexpr int kMaxFold = 4;
inline constexpr int kLeastStackedRows = 4;
inline constexpr int kMaxShuffleK = 8;
inline constexpr int kMaxResidentK = 16;
inline constexpr int kMaxVectorBytes = 64;
inline constexpr int kCacheLine = 64;
inline constexpr int kTypeCount = static_cast<int>(DType::kE5M2) + 1;

struct Region {
  const char* row;
  int64_t row_bytes, stride, rows;
};

// Memory that will be needed soon. Microkernels pause now and then to ask the cache for a few more lines of
// it, so that it arrives while they compute. They use it up as they go.
struct Lookahead {
  int64_t k_per_pause;  // whole steps
  int64_t lines_per_pause;
  Region* region;  // in a list that ends with one of no rows
  const char *line, *row_end;
};

// How a microkernel walks over a line of equal tiles.
struct Sweep {
  int64_t k;
  int64_t a_row, a_step;     // to the next row of the tile, and to the next step along K
  int64_t b_vector, b_step;  // to the tile's next vector of B, and to the next step along K
  int64_t c_row;
  int64_t c_column;                // for a dot-product tile whose columns are not neighbours; else 0
  int64_t a_next, b_next, c_next;  // to the next tile
  int64_t b_ahead;                 // each read of B asks the cache for what lies this far on; 0 for none
  Lookahead* lookahead;            // may be null
  int last_lanes;                  // columns of C that the tile's last vector holds
  bool b_padded;                   // whole vectors of B may be read, however few lanes count
};

// C = alpha A B + beta C on each of `tiles` tiles (one or more), with C in the accumulator's type.
using Microkernel = void (*)(const Sweep& sweep, int64_t tiles, const char* a, const char* b, char* c,
                             double alpha, double beta);

// Copies `lines` rows of A or columns of B, each `k` long, into the format that a microkernel reads, and pads
// with zeros. A format is either rows (one line each, contiguous along K, whole vectors long) or panels (one
// vector of lines each, step after step). `to_stride` separates those.
using Packer = void (*)(const char* from, int64_t from_stride, int64_t lines, int64_t k, char* to,
                        int64_t to_stride);

// How microkernels read one operand.
struct OperandFormat {
  DType type;  // the source type that needs no conversion
  int element_bytes;
  bool in_place;  // they can read an operand of that type where it lies, if its layout suits
  // By the source's type; null if it cannot be converted.
  Packer from_k_contiguous[kTypeCount];
  Packer from_k_strided[kTypeCount];
};

enum class Form : uint8_t {
  kOuter,  // vectors lie along N, and A is broadcast; B is packed as panels
  kDot,    // vectors lie along K; B is packed as rows
};

// Microkernels that differ only in the size of their tile.
struct KernelSet {
  Form form;
  DType sum_type;
  int lanes;         // columns of C for each vector of B
  int depth;         // elements of K for each step
  int fold;          // lanes that share a column, each taking its own part of a step
  int multiplies;    // arithmetic instructions for each vector of sums and step
  int row_header;    // bytes that the packer writes before each row of A
  int stacked_rows;  // of a transposed A that each load takes, in tiles of kLeastStackedRows or more
  // It widens B as it loads it. That repeats for every tile, so a B that is packed anyway is widened there.
  bool widens_b;
  bool reads_weights;  // its panels are the format of packed weights
  OperandFormat a, b;
  Microkernel tiles[kMaxRows][kMaxVectors];  // by rows - 1 and vectors - 1; null if there is none
};

// C = activation(alpha * row_scale * column_scale * sums + beta * C + bias) on one block. Null means absent.
struct Finish {
  const char* sums;
  int64_t sums_row;
  char* c;
  int64_t c_row;
  int64_t rows, columns;
  double alpha, beta;
  const char *row_bias, *column_bias;
  const float *row_scale, *column_scale;
  Activation activation;
};
using Finisher = void (*)(const Finish& finish);

// A product whose A, B and C each fit one vector. For each k, the indices say which element of A and of B
// goes to each lane of C, in 32-bit words.
struct Shuffle {
  alignas(kMaxVectorBytes) int32_t a_index[kMaxShuffleK][kMaxVectorBytes / 4];
  alignas(kMaxVectorBytes) int32_t b_index[kMaxShuffleK][kMaxVectorBytes / 4];
  int a_lanes, b_lanes, c_lanes;
  int64_t a_next, b_next, c_next;
};
using ShuffleKernel = void (*)(const Shuffle& shuffle, int64_t count, const char* a, const char* b, char* c,
                               double alpha, double beta);

struct ShuffleKernels {
  ShuffleKernel many;
  ShuffleKernel single;  // for a count of 1, and a B that fits one vector
};

// Products with a K of a few registers.
struct Resident {
  int64_t columns;
  int64_t a_row, a_step;
  int64_t b_column, b_stride;  // to the next column, and to the next stored row
  int64_t c_row;
  int64_t a_next, b_next, c_next;  // to the next item
  bool b_transposed;
  // Rows of C in one vector. If there are several, the indices are as Shuffle's for k = 0.
  int group;
  alignas(kMaxVectorBytes) int32_t a_index[kMaxVectorBytes / 4];
  alignas(kMaxVectorBytes) int32_t b_index[kMaxVectorBytes / 4];
};
using ResidentKernel = void (*)(const Resident& shape, int64_t items, int64_t rows, const char* a,
                                const char* b, char* c, double alpha, double beta);
struct ResidentKernels {
  ResidentKernel whole, half;  // by the width of their vectors
  ResidentKernel grouped;
};

// The routines beside the microkernels, for one type of sums.
struct SumRoutines {
  Finisher finish[kTypeCount];  // by C's type
  Packer transpose;
  ShuffleKernels shuffle[kMaxShuffleK];  // by K - 1
  ResidentKernels resident[kMaxResidentK];
};

struct KernelTable {
  int vector_bytes;
  std::span<const KernelSet> sets;  // where two fit a call, the first is faster
  SumRoutines routines[kTypeCount];
};

// Defined in isa/, for the architecture that is being built.
extern const KernelTable kPortableKernels, kAvx2Kernels, kAvx512Kernels, kNeonKernels;
extern const std::span<const KernelSet> kAvx512VnniSets, kAvx512Bf16Sets;

}  // namespace gd::cpu
