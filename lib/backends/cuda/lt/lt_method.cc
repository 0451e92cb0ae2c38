#include "backends/cuda/lt/lt_method.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "backends/cuda/driver/capture.h"
#include "backends/cuda/lt/algorithm.h"
#include "backends/cuda/lt/estimate.h"
#include "backends/cuda/lt/lt_plan.h"
#include "backends/cuda/strategies/strategies.h"

namespace gd::cuda {
namespace {

constexpr int kSuggestions = 16;
// An algorithm that won on one shape is a poor bet on another, where the heuristic may know better.
constexpr double kBorrowedAlgorithmPenalty = 1.18;

// cublasLtMatmulAlgoCheck never sees the pointers, and a kernel that meets a misaligned one faults.
absl::Status check_alignment(const Call& call, const cublasLtMatmulAlgo_t& algorithm) {
  const std::pair<cublasLtMatmulAlgoCapAttributes_t, uint32_t> operands[] = {
      {CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES, call.align_b},
      {CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_B_BYTES, call.align_a},
      {CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_C_BYTES, call.align_c},
      {CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES, call.align_c}};
  for (const auto& [which, actual] : operands) {
    const std::vector<uint32_t> needed = capability(algorithm, which);
    if (needed.empty() || needed[0] > actual) {
      return absl::InvalidArgumentError("the algorithm needs better aligned operands");
    }
  }
  return absl::OkStatus();
}

// cuBLASLt accepts an epilogue for any algorithm, but many apply it in a second kernel, to a product that is
// already rounded, and no capability tells. This rule is from the kernels that cuBLAS 13 launches.
absl::Status check_rounds_once(const Problem& problem, const cublasLtMatmulAlgo_t& algorithm) {
  constexpr int64_t kHopperFamily = 66;
  if (!problem.has_epilogue() || !rounds_output(problem)) return absl::OkStatus();
  const Config config = to_config("", algorithm);
  const std::vector<uint32_t> flags = capability(algorithm, CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS);
  const bool tensor_cores = !flags.empty() && (flags[0] & CUBLASLT_NUMERICAL_IMPL_FLAGS_TENSOR_OP_MASK) != 0;
  if (config.get("algorithm") == kHopperFamily ||
      (tensor_cores && config.get("split_k") <= 1 && problem.activation != Activation::kGeluTanh)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("the algorithm would round before the epilogue");
}

class Lt : public Method {
 public:
  Lt(const Gpu& gpu, cublasLtHandle_t handle) : Method(gpu, "CublasLt"), handle_(handle) {}

  std::string version() const override { return absl::StrCat("1 cublas=", cublasLtGetVersion()); }

  bool takes(const Call& call) const override {
    const Problem& p = call.problem;
    // On other 8-bit calls its heuristic offers kernels that are slow, or that then refuse to run.
    const bool plain_bytes = is_fully_aligned(call) && !p.trans_a && p.trans_b;
    return (call.input_size() > 1 || plain_bytes) && p.k > 0 &&
           std::max({p.m, p.n, p.k, p.batch}) <= INT32_MAX && lt_fuses(call);
  }

  std::vector<Parameter> parameters() const override { return {}; }
  std::vector<Config> guesses(const Call& /*call*/) const override { return {{name()}}; }

  std::vector<Config> suggestions(const Call& call) const override {
    const absl::StatusOr<LtDescriptors> descriptors = LtDescriptors::create(call);
    if (!descriptors.ok()) return {};
    std::vector<Config> configs;
    for (const auto& result : suggest(handle_, *descriptors, kSuggestions)) {
      configs.push_back(to_config(name(), result.algo));
    }
    return configs;
  }

  std::vector<Config> steps(const Call& call, const Config& config) const override {
    const absl::StatusOr<LtDescriptors> descriptors = LtDescriptors::create(call);
    if (!descriptors.ok()) return {};
    const auto choice = find_algorithm(call, *descriptors, config);
    if (!choice.ok()) return {};
    return vary(to_config(name(), choice->algo), choice->algo, descriptors->reductions);
  }

  absl::Status check_parameters(const Config& config) const override {
    return config.params.empty() ? absl::OkStatus() : check_algorithm_config(config);
  }

  double estimate_us(const Call& call, const Config& config) const override {
    return estimate_lt_us(hardware(), call) * (config.params.empty() ? 1 : kBorrowedAlgorithmPenalty);
  }

  PlanOrError plan(const Call& call, const Config& config) const override {
    const RelaxedCapture relaxed;  // the heuristic may load kernels
    GD_ASSIGN_OR_RETURN(const LtDescriptors descriptors, LtDescriptors::create(call));
    GD_ASSIGN_OR_RETURN(const auto choice, find_algorithm(call, descriptors, config));
    return std::make_unique<LtPlan>(handle_, call.problem, descriptors, choice);
  }

 private:
  absl::StatusOr<cublasLtMatmulHeuristicResult_t> find_algorithm(const Call& call, LtDescriptors d,
                                                                 const Config& config) const {
    if (config.params.empty()) {
      const auto results = suggest(handle_, d, 1);
      if (results.empty()) return absl::InvalidArgumentError("cuBLASLt has no algorithm for this call");
      GD_RETURN_IF_ERROR(check_rounds_once(call.problem, results[0].algo));
      return results[0];
    }
    if ((config.get("reduction") & ~int64_t{d.reductions}) != 0) {
      return absl::InvalidArgumentError("its reduction would round partial sums");
    }
    const Problem& p = call.problem;
    cublasLtMatmulAlgo_t algorithm;
    if (cublasLtMatmulAlgoInit(handle_, d.compute, d.scalar, to_cuda(p.b_type), to_cuda(p.a_type),
                               to_cuda(p.out_type), to_cuda(p.out_type), config.get("algorithm"),
                               &algorithm) != CUBLAS_STATUS_SUCCESS) {
      return absl::InvalidArgumentError("cuBLASLt has no such algorithm for these types");
    }
    GD_RETURN_IF_ERROR(configure(config, algorithm));
    GD_RETURN_IF_ERROR(check_alignment(call, algorithm));
    GD_RETURN_IF_ERROR(check_rounds_once(p, algorithm));
    cublasLtMatmulHeuristicResult_t result{};
    GD_RETURN_IF_ERROR(
        to_status(cublasLtMatmulAlgoCheck(handle_, &d.matmul, &d.a, &d.b, &d.c, &d.c, &algorithm, &result),
                  "checking the algorithm"));
    if (result.workspaceSize > kLtWorkspaceBytes) {
      return absl::InvalidArgumentError("the algorithm needs more than 32 MiB of workspace");
    }
    result.algo = algorithm;
    return result;
  }

  cublasLtHandle_t handle_;
};

}  // namespace

std::vector<std::unique_ptr<Method>> make_all_methods(const Gpu& gpu, cublasLtHandle_t handle) {
  std::vector<std::unique_ptr<Method>> methods = make_own_methods(gpu);
  methods.push_back(std::make_unique<Lt>(gpu, handle));
  methods.push_back(make_padded(gpu, std::make_unique<Lt>(gpu, handle), lt_padding_rules()));
  return methods;
}

PaddingRules lt_padding_rules() { return {.whole_rows = true, .fuses = lt_fuses}; }

}  // namespace gd::cuda
