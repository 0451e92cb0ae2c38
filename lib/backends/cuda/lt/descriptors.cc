#include "backends/cuda/lt/descriptors.h"

#include <cuda_fp16.h>

#include <cstring>

#include "absl/strings/str_cat.h"
#include "core/status.h"

namespace gd::cuda {
namespace {

// Keeps the first failure of a series of calls.
class Outcome {
 public:
  void operator()(cublasStatus_t status) {
    if (first_ == CUBLAS_STATUS_SUCCESS) first_ = status;
  }
  cublasStatus_t first() const { return first_; }

 private:
  cublasStatus_t first_ = CUBLAS_STATUS_SUCCESS;
};

cublasComputeType_t compute_type(const Problem& p) {
  if (is_integer(p.a_type)) return CUBLAS_COMPUTE_32I;
  if (p.a_type == DType::kF64) return CUBLAS_COMPUTE_64F;
  if (p.precision == Precision::kTf32) return CUBLAS_COMPUTE_32F_FAST_TF32;
  if (p.precision == Precision::kAccumulateF16 && p.out_type == DType::kF16) return CUBLAS_COMPUTE_16F;
  return CUBLAS_COMPUTE_32F;
}

cublasLtEpilogue_t epilogue(const Problem& p) {
  const bool bias = p.bias != Bias::kNone;
  if (p.activation == Activation::kGeluTanh)
    return bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
  if (p.activation == Activation::kRelu) return bias ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_RELU;
  return bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
}

}  // namespace

cudaDataType_t to_cuda(DType type) {
  constexpr cudaDataType_t kInOrder[] = {CUDA_R_32F, CUDA_R_64F, CUDA_R_16F,     CUDA_R_16BF,   CUDA_R_8I,
                                         CUDA_R_8U,  CUDA_R_32I, CUDA_R_8F_E4M3, CUDA_R_8F_E5M2};
  return kInOrder[static_cast<int>(type)];
}

absl::Status to_status(cublasStatus_t status, const char* what) {
  if (status == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  const std::string message = absl::StrCat("cuBLASLt, ", what, ": ", cublasLtGetStatusString(status));
  if (status == CUBLAS_STATUS_ALLOC_FAILED) return absl::ResourceExhaustedError(message);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return absl::InvalidArgumentError(message);
  return absl::InternalError(message);
}

bool rounds_output(const Problem& problem) {
  return size_of(problem.out_type) == 2 && compute_type(problem) != CUBLAS_COMPUTE_16F;
}

bool is_fully_aligned(const Call& call) {
  const Problem& p = call.problem;
  const int unit = kFullAlignment / call.input_size();
  return call.inputs_aligned() && call.align_c == kFullAlignment && p.n % unit == 0 &&
         (!p.trans_a || p.m % unit == 0) && ((p.trans_a && !p.trans_b) || p.k % unit == 0);
}

bool lt_fuses(const Call& call) {
  const Problem& p = call.problem;
  if (is_integer(p.a_type)) return p.out_type == DType::kI32;
  const bool float8 = call.input_size() == 1;
  if (!float8 && p.out_type != p.a_type && p.out_type != sum_type(p)) return false;
  if (p.bias == Bias::kRow || p.activation == Activation::kSilu || p.activation == Activation::kGelu)
    return false;
  // Its GELU has only a float's precision.
  if (!call.vectors_aligned || (p.a_type == DType::kF64 && p.activation == Activation::kGeluTanh))
    return false;
  // Its kernels for misaligned calls round the product before they apply the epilogue.
  if (p.has_epilogue() && rounds_output(p) && !is_fully_aligned(call)) return false;
  // 8-bit floats take a vector of scales for both inputs or for neither, and no f32 bias.
  return !float8 || (p.row_scale == p.column_scale && (p.bias == Bias::kNone || p.out_type != DType::kF32));
}

absl::StatusOr<LtDescriptors> LtDescriptors::create(const Call& call) {
  const Problem& p = call.problem;
  const Strides& s = call.strides;
  LtDescriptors d{.compute = compute_type(p)};
  const DType sum = d.compute == CUBLAS_COMPUTE_16F ? DType::kF16 : sum_type(p);
  d.scalar = to_cuda(sum);
  // The other schemes round each split's sum to the output's type.
  d.reductions = p.out_type == sum ? CUBLASLT_REDUCTION_SCHEME_MASK : CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  Outcome note;

  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, int32_t value) {
    note(cublasLtMatmulDescSetAttribute(&d.matmul, attribute, &value, sizeof(value)));
  };
  note(cublasLtMatmulDescInit(&d.matmul, d.compute, d.scalar));
  set(CUBLASLT_MATMUL_DESC_TRANSA, p.trans_b ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(CUBLASLT_MATMUL_DESC_TRANSB, p.trans_a ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue(p));
  if (p.row_scale) {
    set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
    set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
  }
  // The heuristic looks at these pointers' alignment, and never follows them. Each run sets the real ones.
  const auto* aligned = reinterpret_cast<const float*>(uintptr_t{kFullAlignment});
  note(set_vectors(p, {.bias = aligned, .row_scale = aligned, .column_scale = aligned}, d.matmul));

  const auto lay_out = [&](cublasLtMatrixLayout_t layout, DType type, int64_t stored_rows, int64_t row_length,
                           int64_t ld, int64_t batch_stride) {
    note(cublasLtMatrixLayoutInit(layout, to_cuda(type), row_length, stored_rows, ld));
    if (p.batch == 1) return;
    const int32_t batch = p.batch;
    note(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof(batch)));
    note(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &batch_stride,
                                          sizeof(batch_stride)));
  };
  lay_out(&d.a, p.b_type, p.trans_b ? p.n : p.k, p.trans_b ? p.k : p.n, s.ldb, s.batch_b);
  lay_out(&d.b, p.a_type, p.trans_a ? p.k : p.m, p.trans_a ? p.m : p.k, s.lda, s.batch_a);
  lay_out(&d.c, p.out_type, p.m, p.n, s.ldc, s.batch_c);

  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    note(cublasLtMatmulPreferenceSetAttribute(&d.preference, attribute, &value, sizeof(value)));
  };
  note(cublasLtMatmulPreferenceInit(&d.preference));
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{kLtWorkspaceBytes});
  prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, d.reductions);
  // Left alone, the heuristic assumes pointers aligned to 256 bytes.
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, call.align_b);
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, call.align_a);
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, call.align_c);
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, call.align_c);
  GD_RETURN_IF_ERROR(to_status(note.first(), "describing the call"));
  return d;
}

cublasStatus_t set_vectors(const Problem& problem, const Operands& operands,
                           cublasLtMatmulDescOpaque_t& matmul) {
  Outcome note;
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, const void* pointer) {
    note(cublasLtMatmulDescSetAttribute(&matmul, attribute, &pointer, sizeof(pointer)));
  };
  if (problem.bias != Bias::kNone) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, operands.bias);
  if (problem.column_scale) set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, operands.column_scale);
  if (problem.row_scale) set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, operands.row_scale);
  return note.first();
}

LtScalar::LtScalar(cudaDataType_t type, double value) {
  const auto keep = [this](auto converted) { std::memcpy(bytes_, &converted, sizeof(converted)); };
  if (type == CUDA_R_32F) keep(static_cast<float>(value));
  if (type == CUDA_R_64F) keep(value);
  if (type == CUDA_R_16F) keep(__double2half(value));
  if (type == CUDA_R_32I) keep(static_cast<int32_t>(static_cast<int64_t>(value)));
}

}  // namespace gd::cuda
