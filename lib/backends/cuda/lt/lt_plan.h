#pragma once

#include <vector>

#include "backends/cuda/lt/descriptors.h"
#include "core/backend.h"

namespace gd::cuda {

// The heuristic's algorithms for a call, its first choice first. There may be none.
std::vector<cublasLtMatmulHeuristicResult_t> suggest(cublasLtHandle_t handle, LtDescriptors descriptors,
                                                     int most);

// One cublasLtMatmul, with everything but the pointers prepared.
class LtPlan : public Plan {
 public:
  LtPlan(cublasLtHandle_t handle, const Problem& problem, const LtDescriptors& descriptors,
         const cublasLtMatmulHeuristicResult_t& choice)
      : handle_(handle), problem_(problem), descriptors_(descriptors), choice_(choice) {}

  absl::Status run(const Operands& operands) const override;
  size_t workspace_bytes() const override { return choice_.workspaceSize; }

 private:
  cublasLtHandle_t handle_;
  Problem problem_;
  mutable LtDescriptors descriptors_;  // cuBLASLt only reads them, but its handles are not const
  cublasLtMatmulHeuristicResult_t choice_;
};

}  // namespace gd::cuda
