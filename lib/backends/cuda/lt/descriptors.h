// A call in cuBLASLt's terms. None of this needs a card.
//
// cuBLASLt fuses epilogues only into column-major results, so it is asked for C's transpose, B' A', and
// reads our row-major arrays as they are. Its "A" is therefore our B, and its rows are our columns.
#pragma once

#include <cublasLt.h>

#include "absl/status/statusor.h"
#include "backends/cuda/call.h"

namespace gd::cuda {

// NVIDIA's advice for Hopper and Blackwell.
inline constexpr size_t kLtWorkspaceBytes = 32 << 20;

cudaDataType_t to_cuda(DType type);
absl::Status to_status(cublasStatus_t status, const char* what);

// Whether C is narrower than the sums, so that it matters how often they are rounded to it.
bool rounds_output(const Problem& problem);

// Whether every stored row starts and ends on 16 bytes, as cuBLASLt's fast kernels need.
bool is_fully_aligned(const Call& call);

// Whether cuBLASLt can give the call's type of output, with all of its epilogue.
bool lt_fuses(const Call& call);

// Plain values that own nothing, so that a run can copy `matmul` and set pointers in the copy.
struct LtDescriptors {
  static absl::StatusOr<LtDescriptors> create(const Call& call);

  cublasComputeType_t compute;
  cudaDataType_t scalar;  // of alpha and beta
  uint32_t reductions;    // the split-K schemes that keep partial sums in the accumulator's type
  cublasLtMatmulDescOpaque_t matmul;
  cublasLtMatrixLayoutOpaque_t a, b, c;
  cublasLtMatmulPreferenceOpaque_t preference;
};

// Sets the pointers to the bias and the scales, which cuBLASLt keeps in the descriptor.
cublasStatus_t set_vectors(const Problem& problem, const Operands& operands,
                           cublasLtMatmulDescOpaque_t& matmul);

// alpha or beta as cuBLASLt reads it. A wrong type would give wrong numbers and no error.
class LtScalar {
 public:
  LtScalar(cudaDataType_t type, double value);
  const void* get() const { return bytes_; }

 private:
  alignas(double) unsigned char bytes_[sizeof(double)] = {};
};

}  // namespace gd::cuda
