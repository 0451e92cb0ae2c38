#include "backends/cuda/lt/lt_plan.h"

#include <cmath>

#include "core/status.h"

namespace gd::cuda {

std::vector<cublasLtMatmulHeuristicResult_t> suggest(cublasLtHandle_t handle, LtDescriptors d, int most) {
  std::vector<cublasLtMatmulHeuristicResult_t> results(most);
  int found = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(handle, &d.matmul, &d.a, &d.b, &d.c, &d.c,
                                                               &d.preference, most, results.data(), &found);
  results.resize(status == CUBLAS_STATUS_SUCCESS ? found : 0);
  std::erase_if(results, [](const auto& result) { return result.state != CUBLAS_STATUS_SUCCESS; });
  return results;
}

absl::Status LtPlan::run(const Operands& operands) const {
  LtDescriptors& d = descriptors_;
  // A copy, because other threads may be running this plan with another bias.
  cublasLtMatmulDescOpaque_t matmul = d.matmul;
  GD_RETURN_IF_ERROR(to_status(set_vectors(problem_, operands, matmul), "setting the bias and scales"));
  // For a beta of exactly 1, Hopper's kernels round the product and then add it to C in memory. The float
  // just below 1 keeps them to one rounding, and differs by less than the sums' own error.
  const bool adds_in_memory = static_cast<float>(operands.beta) == 1 && rounds_output(problem_);
  const LtScalar alpha(d.scalar, operands.alpha);
  const LtScalar beta(d.scalar, adds_in_memory ? std::nextafter(1.0F, 0.0F) : operands.beta);
  return to_status(cublasLtMatmul(handle_, &matmul, alpha.get(), operands.b, &d.a, operands.a, &d.b,
                                  beta.get(), operands.c, &d.c, operands.c, &d.c, &choice_.algo,
                                  choice_.workspaceSize == 0 ? nullptr : operands.workspace,
                                  choice_.workspaceSize, static_cast<cudaStream_t>(operands.stream)),
                   "multiplying");
}

}  // namespace gd::cuda
