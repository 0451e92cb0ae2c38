// cublasGemmEx and cuBLASLt's first choice, each given its best at the precision that we promise:
// the same compute type, a 32 MiB workspace, fully aligned pointers, and no rounding of partial sums.
#include <cublas_v2.h>

#include <algorithm>

#include "backends/cuda/driver/errors.h"
#include "backends/cuda/lt/lt_plan.h"
#include "core/status.h"
#include "gemmbench/cuda_peers.h"

namespace gd::cuda {
namespace {

class GemmExPlan : public Plan {
 public:
  GemmExPlan(cublasHandle_t handle, const Call& call, const LtDescriptors& types)
      : handle_(handle), call_(call), compute_(types.compute), scalar_(types.scalar) {}

  size_t workspace_bytes() const override { return kLtWorkspaceBytes; }

  absl::Status run(const Operands& operands) const override {
    GD_RETURN_IF_ERROR(follow(operands));
    const Problem& p = call_.problem;
    const Strides& s = call_.strides;
    const cublasOperation_t op_a = p.trans_a ? CUBLAS_OP_T : CUBLAS_OP_N;
    const cublasOperation_t op_b = p.trans_b ? CUBLAS_OP_T : CUBLAS_OP_N;
    const LtScalar alpha(scalar_, operands.alpha), beta(scalar_, operands.beta);
    const cudaDataType_t a = to_cuda(p.a_type), b = to_cuda(p.b_type), c = to_cuda(p.out_type);
    return to_status(p.batch == 1 ? cublasGemmEx(handle_, op_b, op_a, p.n, p.m, p.k, alpha.get(), operands.b,
                                                 b, s.ldb, operands.a, a, s.lda, beta.get(), operands.c, c,
                                                 s.ldc, compute_, CUBLAS_GEMM_DEFAULT)
                                  : cublasGemmStridedBatchedEx(
                                        handle_, op_b, op_a, p.n, p.m, p.k, alpha.get(), operands.b, b, s.ldb,
                                        s.batch_b, operands.a, a, s.lda, s.batch_a, beta.get(), operands.c, c,
                                        s.ldc, s.batch_c, p.batch, compute_, CUBLAS_GEMM_DEFAULT),
                     "cublasGemmEx");
  }

 private:
  // The handle holds the stream and the workspace. As a program would, this sets them only when they change.
  absl::Status follow(const Operands& operands) const {
    if (operands.stream == stream_ && operands.workspace == workspace_) return absl::OkStatus();
    stream_ = operands.stream;
    workspace_ = operands.workspace;
    GD_RETURN_IF_ERROR(
        to_status(cublasSetStream(handle_, static_cast<cudaStream_t>(stream_)), "cublasSetStream"));
    return to_status(cublasSetWorkspace(handle_, workspace_, operands.workspace_bytes), "cublasSetWorkspace");
  }

  cublasHandle_t handle_;
  Call call_;
  cublasComputeType_t compute_;
  cudaDataType_t scalar_;
  mutable void* stream_ = nullptr;
  mutable void* workspace_ = nullptr;
};

// gemmbench races on one device, from one thread. A cuBLAS handle serves cuBLASLt too.
absl::StatusOr<cublasHandle_t> open_cublas(int index) {
  static cublasHandle_t handle = nullptr;
  if (handle != nullptr) return handle;
  GD_RETURN_IF_ERROR(to_status(cudaSetDevice(index), "choosing the device"));
  GD_RETURN_IF_ERROR(to_status(cublasCreate(&handle), "cublasCreate"));
  GD_RETURN_IF_ERROR(to_status(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
                               "cublasSetMathMode"));
  return handle;
}

absl::StatusOr<std::unique_ptr<Plan>> plan_peer(int index, const Call& call, bool classic) {
  const Problem& p = call.problem;
  absl::Status no_routine = absl::UnimplementedError("it has no routine for this problem");
  if (!lt_fuses(call) || p.packed || std::max({p.m, p.n, p.k, p.batch}) > INT32_MAX) return no_routine;
  GD_ASSIGN_OR_RETURN(cublasHandle_t handle, open_cublas(index));
  auto* lt = reinterpret_cast<cublasLtHandle_t>(handle);

  Call best_case = call;
  best_case.align_a = best_case.align_b = best_case.align_c = 256;
  GD_ASSIGN_OR_RETURN(const LtDescriptors descriptors, LtDescriptors::create(best_case));
  const auto choices = suggest(lt, descriptors, 1);
  if (choices.empty()) return no_routine;
  if (!classic) return std::make_unique<LtPlan>(lt, p, descriptors, choices[0]);
  if (p.has_epilogue() || (call.input_size() == 1 && !is_integer(p.a_type))) return no_routine;
  return std::make_unique<GemmExPlan>(handle, call, descriptors);
}

}  // namespace
}  // namespace gd::cuda

extern "C" __attribute__((visibility("default"))) void gemmbench_cuda_peers(
    int index, const gd::Problem& problem, const gd::Strides& strides, std::vector<gd::PeerPlan>& peers) {
  const gd::cuda::Call call(problem, strides);
  peers.push_back({"cublasGemmEx", gd::cuda::plan_peer(index, call, true)});
  peers.push_back({"cuBLASLt", gd::cuda::plan_peer(index, call, false)});
}
