// The epilogue by itself: after a split K, after a cuBLASLt call that cannot fuse it, and for K = 0.
#include "backends/cuda/kernels/epilogue.cuh"

namespace gd::cuda {
namespace {

template <class S, bool kManyParts>
GD_KERNEL(48)
void finish_gemm(GD_ARGUMENTS(FinishArguments) arguments) {
  constexpr int kRun = kManyParts ? 1 : kFinishRun;
  const int64_t run = (int64_t{blockIdx.x} * kFinishThreads + threadIdx.x) / (kManyParts ? kWarp : 1);
  const int64_t runs_per_row = (arguments.n + kRun - 1) / kRun;
  const int64_t line = run / runs_per_row;
  const int64_t item = line / arguments.m;
  const int64_t row = line - item * arguments.m;
  const int64_t column = (run - line * runs_per_row) * kRun;
  const int count = count_before(arguments.n, column, kRun);
  await_previous_kernel();
  if (item >= arguments.batch) return;

  S sums[kRun] = {};
  if (arguments.parts > 0) {
    const S* parts = static_cast<const S*>(arguments.sums) +
                     (item * arguments.batch_stride + row * arguments.ld + column) * arguments.parts;
    if constexpr (kManyParts) {
#pragma unroll 8
      for (int part = threadIdx.x % kWarp; part < arguments.parts; part += kWarp) sums[0] += parts[part];
      sums[0] = sum_over_lanes(sums[0], kWarp);
      if (threadIdx.x % kWarp != 0) return;
    } else {
      read_run_of(parts, count, sums);
    }
  }
  store_sums</*kScaled=*/true>(arguments.c, item, row, column, count, sums);
}

template <class S>
Kernel<FinishArguments> finish_kernel_for(bool many_parts) {
  return as_kernel<FinishArguments>(many_parts ? finish_gemm<S, true> : finish_gemm<S, false>);
}

}  // namespace

Kernel<FinishArguments> finish_kernel(DType input_type, bool many_parts) {
  if (is_integer(input_type)) return finish_kernel_for<int32_t>(many_parts);
  if (input_type == DType::kF64) return finish_kernel_for<double>(many_parts);
  return finish_kernel_for<float>(many_parts);
}

}  // namespace gd::cuda
