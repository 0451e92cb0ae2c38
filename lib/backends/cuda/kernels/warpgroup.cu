// 16-bit products on Hopper's tensor cores, at any alignment and with any epilogue.
//
// Loading threads fill a ring of stages while one or two warpgroups multiply, and each block works through
// tiles until none is left. Unlike cuBLAS's kernels this one stays on the fast instructions when C or an
// input is misaligned, sums a split K inside a cluster with no second launch, and has its inputs on their
// way to L2 before the stream's previous kernel has ended.
#include "backends/cuda/kernels/warpgroup_load.cuh"
#include "backends/cuda/kernels/warpgroup_store.cuh"

namespace gd::cuda {
namespace {

// PTX's matrix descriptor, in units of 16 bytes: the address, the distance between slabs, the distance
// between groups of 8 rows, and the 128-byte swizzle.
GD_DEVICE uint64_t describe(uint32_t address_by_16) {
  constexpr uint32_t kHigh = 8 * kWarpgroupRowBytes / 16 | 1 << 30;
  return (address_by_16 + (kSlabBytes / 16 << 16)) | uint64_t{kHigh} << 32;
}

template <int kTileN, bool kBf16, bool kAAlongK, bool kBAlongK>
GD_DEVICE void multiply_tile(const Schedule<kTileN>& schedule, Ring& ring, int warpgroup,
                             float (&sums)[kTileN / 2]) {
  // How far 16 values of K move a descriptor.
  constexpr int kAStep = kAAlongK ? 2 : kWarpgroupRowBytes;
  constexpr int kBStep = kBAlongK ? 2 : kWarpgroupRowBytes;
  const bool gathered = gathers(schedule.arguments.product);
  const bool releases = threadIdx.x % kWarp == 0;
  const int a_offset = warpgroup * kSlabBytes / 16;
  const int b_offset = schedule.arguments.a_rows * kWarpgroupRowBytes / 16;
  Barrier previous = 0;
#pragma unroll 1
  for (int step = 0; step < schedule.steps; ++step) {
    const uint32_t stage = ring.stage() % (1 << 18) / 16;
    ring.await_filled();
    if (gathered) fence_async_units();
    begin_multiplies();
#pragma unroll
    for (int i = 0; i < kWarpgroupStep / 16; ++i) {
      warpgroup_multiply<kTileN, kBf16, kAAlongK, kBAlongK>(sums, describe(stage + a_offset + i * kAStep),
                                                            describe(stage + b_offset + i * kBStep));
    }
    commit_multiplies();
    const Barrier current = ring.emptied();
    ring.advance();
    await_multiplies<1>();
    if (releases && previous != 0) arrive(previous);
    previous = current;
  }
  await_multiplies<0>();
  if (releases) arrive(previous);
}

// The type and the layouts are part of the instruction. Choosing among short loops at run time lets all
// eight cases share the rest of the kernel.
template <int kTileN, bool... kKnown>
GD_DEVICE void choose_loop(const Schedule<kTileN>& schedule, Ring& ring, int warpgroup,
                           float (&sums)[kTileN / 2]) {
  constexpr int kCount = sizeof...(kKnown);
  const WarpgroupArguments& arguments = schedule.arguments;
  if constexpr (kCount == 3) {
    multiply_tile<kTileN, kKnown...>(schedule, ring, warpgroup, sums);
  } else if (kCount == 0   ? arguments.bf16
             : kCount == 1 ? arguments.product.a.along_k
                           : arguments.product.b.along_k) {
    choose_loop<kTileN, kKnown..., true>(schedule, ring, warpgroup, sums);
  } else {
    choose_loop<kTileN, kKnown..., false>(schedule, ring, warpgroup, sums);
  }
}

// The life of a multiplying warp.
template <int kTileN>
GD_DEVICE void multiply_tiles(const Schedule<kTileN>& schedule, int warp) {
  Ring ring(schedule.arguments);
  schedule.for_each_tile([](const Tile& /*tile*/) { await_previous_kernel(); },
                         [&](const Tile& tile) {
                           const Tile corner{tile.item, tile.row + warp * 16, tile.column};
                           fetch_bias<kTileN>(schedule.arguments, corner, warp);
                           float sums[kTileN / 2] = {};
#pragma unroll
                           for (float& sum : sums) pin(sum);
                           choose_loop<kTileN>(schedule, ring, warp / 4, sums);
#pragma unroll
                           for (float& sum : sums) pin(sum);
                           store_warp(schedule, corner, warp, sums);
                         });
}

// One lane of each multiplying warp does its share, in straight-line code: in a loop, or from many lanes,
// each barrier would cost a fence.
GD_DEVICE void initialise_barriers(const WarpgroupArguments& arguments, int warp) {
  constexpr int kShare = kWarpgroupMaxStages / 4;
  const Product& product = arguments.product;
  const int copiers = (is_gathered(product.a) ? 0 : 1) + (is_gathered(product.b) ? 0 : 1);
  const Barrier first = shared_address(shared_memory()) + arguments.barrier_offset + 16 * kShare * warp;
  initialise(exchange_barrier(arguments, warp), 1);
  if (kShare * warp < arguments.stages) {
#pragma unroll
    for (int i = 0; i < kShare; ++i) {
      initialise(first + 16 * i, copiers + (gathers(product) ? kWarpgroupThreads : 0));
      initialise(first + 16 * i + 8, arguments.consumers * kWarpgroupThreads / kWarp);
    }
  }
  publish_barriers();
}

template <int kTileN>
GD_KERNEL(warpgroup_registers(kTileN))
void warpgroup_gemm(GD_ARGUMENTS(WarpgroupArguments) arguments) {
  const Schedule<kTileN> schedule(arguments);
  const int warp = uniform(threadIdx.x / kWarp);
  const int loader = warp - arguments.consumers * kWarpgroupThreads / kWarp;
  if (loader == 0 && is_elected()) {
    if (!is_gathered(arguments.product.a)) prefetch_map(&arguments.a_map);
    if (!is_gathered(arguments.product.b)) prefetch_map(&arguments.b_map);
  }
  if (loader < 0 && is_elected()) initialise_barriers(arguments, warp);
  __syncthreads();
  if (arguments.splits.value > 1) meet_cluster();

  if (loader < 0) {
    multiply_tiles(schedule, warp);
  } else if (gathers(arguments.product)) {
    load_tiles<kTileN, true>(schedule, loader);
  } else {
    load_tiles<kTileN, false>(schedule, loader);
  }
}

}  // namespace

Kernel<WarpgroupArguments> warpgroup_kernel(int tile_n) {
  if (tile_n == 32) return as_kernel<WarpgroupArguments>(warpgroup_gemm<32>);
  if (tile_n == 64) return as_kernel<WarpgroupArguments>(warpgroup_gemm<64>);
  if (tile_n == 96) return as_kernel<WarpgroupArguments>(warpgroup_gemm<96>);
  if (tile_n == 128) return as_kernel<WarpgroupArguments>(warpgroup_gemm<128>);
  if (tile_n == 192) return as_kernel<WarpgroupArguments>(warpgroup_gemm<192>);
  if (tile_n == 256) return as_kernel<WarpgroupArguments>(warpgroup_gemm<256>);
  return {};
}

}  // namespace gd::cuda
