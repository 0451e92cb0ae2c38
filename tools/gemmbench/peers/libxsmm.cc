// LIBXSMM 1's generated kernels. They are column-major, so A and B change places.

#include "batch_loop.h"
#include "peer.h"

namespace gd {
namespace {

constexpr int kTransposeSecond = 2;
// The kernels do not block for the cache, and are meant for a B that fits in it.
constexpr int64_t kLargestB = 256 * 256;

template <typename Scalar>
absl::StatusOr<std::unique_ptr<Plan>> kernel_plan(const PeerCall& call, const char* name) {
  using Kernel = void(const void*, const void*, void*, ...);
  auto* const dispatch = call.find<Kernel*(int, int, int, const int*, const int*, const int*, const Scalar*,
                                           const Scalar*, const int*, const int*)>(name);
  if (dispatch == nullptr) return no_routine();
  const auto look_up = [dispatch, s = Int32Shape(call), flags = call.problem.trans_a ? kTransposeSecond : 0] {
    const Scalar alpha = 1, beta = 0;
    const int no_prefetch = 0;
    return dispatch(s.n, s.m, s.k, &s.ldb, &s.lda, &s.ldc, &alpha, &beta, &flags, &no_prefetch);
  };
  Kernel* const known = look_up();
  if (known == nullptr) return no_routine();
  return batch_loop(call, [=, planned = call.planned](const Operands& /*operands*/) {
    return [kernel = planned ? known : look_up()](const void* a, const void* b, void* c) { kernel(b, a, c); };
  });
}

}  // namespace

absl::StatusOr<std::unique_ptr<Plan>> libxsmm_kernel(PeerCall& call) {
  const Problem& problem = call.problem;
  if (problem.trans_b || problem.reads_c || problem.n * problem.k > kLargestB) return no_routine();
  if (all_types_are(problem, DType::kF32)) return kernel_plan<float>(call, "libxsmm_smmdispatch");
  if (all_types_are(problem, DType::kF64)) return kernel_plan<double>(call, "libxsmm_dmmdispatch");
  return no_routine();
}

}  // namespace gd
