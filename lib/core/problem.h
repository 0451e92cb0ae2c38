// What is to be computed, apart from where the operands lie.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/dtype.h"

namespace gd {

// No size may exceed this, nor may an operand hold more than kMaxElements.
inline constexpr int64_t kMaxSize = int64_t{1} << 40;
inline constexpr int64_t kMaxElements = int64_t{1} << 48;

// C[i,j] = activation(alpha * row_scale[i] * column_scale[j] * (A B)[i,j] + beta * C[i,j] + bias),
// `batch` times over, row-major. Bias and scales are shared by the whole batch.
// The comments give each field's word in the text form.
struct Problem {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t batch = 1;
  DType a_type = DType::kF32;    // the fifth field
  DType b_type = DType::kF32;    // b=f16; by default as A, and i8 for u8
  DType out_type = DType::kF32;  // out=f32; by default as A, i32 for i8 and u8, and bf16 for 8-bit floats
  bool trans_a = false;          // TN, TT: A is stored K x M
  bool trans_b = false;          // NT, TT: B is stored N x K
  bool reads_c = false;          // beta
  bool packed = false;           // packed: B was prepared by Engine::pack
  bool broadcast_a = false;      // broadcast_a: the batch shares one A
  bool broadcast_b = false;      // broadcast_b
  bool row_scale = false;        // row_scale: M floats; 8-bit inputs and a float output only
  bool column_scale = false;     // col_scale: N floats, likewise
  Bias bias = Bias::kNone;       // bias, bias=row
  Activation activation = Activation::kNone;  // relu, silu, gelu, gelu_tanh
  Precision precision = Precision::kExact;    // acc=f16, tf32
  // align_a=4: the largest power of two, up to 16 bytes, that divides the operand's leading dimension
  // and batch stride. 0 when it is what dense storage gives.
  uint8_t align_a = 0;
  uint8_t align_b = 0;
  uint8_t align_c = 0;

  double flops() const { return 2.0 * m * n * k * batch; }
  // The least memory traffic: each operand once, and C twice if it is read.
  double bytes() const;
  bool has_epilogue() const {
    return bias != Bias::kNone || activation != Activation::kNone || row_scale || column_scale;
  }

  friend bool operator==(const Problem&, const Problem&) = default;
};

inline double gflops(const Problem& problem, double time_ms) { return problem.flops() / time_ms / 1e6; }

// The accumulators' type at full precision: i32 for integers, f64 if any operand is, and otherwise f32.
DType sum_type(const Problem& problem);

// A plain NN problem with the default types of B and C.
Problem make_problem(int64_t m, int64_t n, int64_t k, int64_t batch, DType type);

// Refuses sizes out of range and combinations that mean nothing, such as an epilogue on an i32 output.
absl::Status validate(const Problem& problem);

// Reads and validates `M,N,K,B,dtype[,word...]`.
absl::StatusOr<Problem> parse_problem(std::string_view text);

// The canonical text, defaults left out. It is the database's key.
std::string to_string(const Problem& problem);

// Distances in elements: between the stored rows of each operand, and between items of the batch.
struct Strides {
  int64_t lda = 0;
  int64_t ldb = 0;
  int64_t ldc = 0;
  int64_t batch_a = 0;
  int64_t batch_b = 0;
  int64_t batch_c = 0;

  friend bool operator==(const Strides&, const Strides&) = default;
};

// The widest alignment that a Problem tells apart, in bytes.
inline constexpr int kMaxAlignment = 16;

// In bytes: the largest power of two, up to kMaxAlignment, that divides both strides.
int stride_alignment(DType type, int64_t ld, int64_t batch_stride = 0);

// The tightest strides that have the problem's alignment and broadcasting.
Strides dense_strides(const Problem& problem);

// The problem with the alignment and broadcast fields that these strides give it.
Problem with_strides(Problem problem, const Strides& strides);

}  // namespace gd
