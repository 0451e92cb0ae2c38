#include "backends/cuda/strategies/finisher.h"

#include "core/arithmetic.h"

namespace gd::cuda {

absl::StatusOr<Finisher> Finisher::create(const Gpu& gpu, const Call& call, int parts, int64_t ld,
                                          int64_t batch_stride) {
  const Problem& p = call.problem;
  const int64_t threads = p.batch * p.m * (parts > 1 ? p.n * 32 : ceil_div(p.n, kFinishRun));
  const Grid grid{.blocks = ceil_div(threads, kFinishThreads), .threads = kFinishThreads};
  GD_RETURN_IF_ERROR(check_fits(gpu.hardware(), grid));
  GD_ASSIGN_OR_RETURN(const auto launch,
                      Launcher<FinishArguments>::load(gpu, finish_kernel(p.a_type, parts > 1)));
  return Finisher(launch, grid, {make_product(call).c, nullptr, p.m, p.n, p.batch, ld, batch_stride, parts});
}

absl::Status Finisher::run(const Operands& operands, const void* sums) const {
  FinishArguments arguments = arguments_;
  bind(operands, arguments.c);
  arguments.sums = sums;
  return launch_(grid_, arguments, operands.stream);
}

}  // namespace gd::cuda
