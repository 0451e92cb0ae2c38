// Barriers, bulk tensor copies, clusters and warpgroup multiplication: sm_90a only.
#pragma once

#include <cuda.h>

#include "backends/cuda/kernels/instructions.cuh"

namespace gd::cuda {

// True in one lane of a whole warp. Unlike a test of the lane's number, it keeps what follows in the
// warp's uniform registers.
GD_DEVICE bool is_elected() {
  uint32_t elected;
  asm volatile("{\n.reg .pred one;\nelect.sync _|one, 0xffffffff;\nselp.u32 %0, 1, 0, one;\n}"
               : "=r"(elected));
  return elected != 0;
}

// ---- Barriers in shared memory. A phase ends when all arrivals and all expected bytes are in.

// An address in shared memory, of 8 bytes.
using Barrier = uint32_t;

GD_DEVICE void initialise(Barrier barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

// Between initialising barriers and meeting the threads that will use them.
GD_DEVICE void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

GD_DEVICE void arrive(Barrier barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

GD_DEVICE void arrive_expecting(Barrier barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

// Keeps the phase open until this thread's copy_async calls have landed.
GD_DEVICE void hold_for_copies(Barrier barrier) {
  asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

GD_DEVICE void await_phase(Barrier barrier, int parity) {
  asm volatile(
      "{\n.reg .pred done;\nagain:\n"
      "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
      "@!done bra again;\n}" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

// Orders threads' accesses to shared memory before those of the copy engine and the tensor cores.
GD_DEVICE void fence_async_units() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// ---- Bulk copies of one box of a three-dimensional tensor. Elements outside the tensor read as zero.

GD_DEVICE void prefetch_map(const CUtensorMap* map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

GD_DEVICE void prefetch_box(const CUtensorMap* map, int x, int y, int z) {
  asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];" ::"l"(map), "r"(x), "r"(y),
               "r"(z)
               : "memory");
}

GD_DEVICE void copy_box(uint32_t to, const CUtensorMap* map, int x, int y, int z, Barrier landed) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to),
      "l"(map), "r"(x), "r"(y), "r"(z), "r"(landed)
      : "memory");
}

// ---- Clusters

// Returns once every block of the cluster has started, and the barriers that it initialised can be used.
GD_DEVICE void meet_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed;\nbarrier.cluster.wait;" ::: "memory");
}

// The same address in another block of the cluster.
GD_DEVICE uint32_t in_block(int rank, uint32_t own) {
  uint32_t other;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(other) : "r"(own), "r"(rank));
  return other;
}

// Stores four floats in another block, and counts their bytes at its barrier. No fence is needed.
GD_DEVICE void send_four(uint32_t to, const float* values, Barrier landed) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(
          to),
      "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]), "r"(landed)
      : "memory");
}

// ---- Warpgroup multiplication

GD_DEVICE void begin_multiplies() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
GD_DEVICE void commit_multiplies() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int kGroupsLeftRunning>
GD_DEVICE void await_multiplies() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kGroupsLeftRunning) : "memory");
}

// Stops the compiler from moving a use of the sum across the instructions above.
GD_DEVICE void pin(float& sum) { asm volatile("" : "+f"(sum)::"memory"); }

// A copy that the compiler cannot merge with one of another kBranch into an access by index.
template <int kBranch>
GD_DEVICE float copy_register(float value) {
  float copy;
  asm volatile("mov.f32 %0, %1;  // %2" : "=f"(copy) : "f"(value), "n"(kBranch));
  return copy;
}

// PTX wants every accumulator spelt out, half as many as the tile has columns.
// clang-format off
#define GD_FOUR_SUMS(i) "+f"(sums[i]), "+f"(sums[(i) + 1]), "+f"(sums[(i) + 2]), "+f"(sums[(i) + 3])
#define GD_SIXTEEN_SUMS(i) GD_FOUR_SUMS(i), GD_FOUR_SUMS((i) + 4), GD_FOUR_SUMS((i) + 8), GD_FOUR_SUMS((i) + 12)
#define GD_REGISTERS_32 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define GD_REGISTERS_64 GD_REGISTERS_32 ", " "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define GD_REGISTERS_96 GD_REGISTERS_64 ", " "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define GD_REGISTERS_128 GD_REGISTERS_96 ", " "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define GD_REGISTERS_160 GD_REGISTERS_128 ", " "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79"
#define GD_REGISTERS_192 GD_REGISTERS_160 ", " "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define GD_REGISTERS_224 GD_REGISTERS_192 ", " "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111"
#define GD_REGISTERS_256 GD_REGISTERS_224 ", " "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define GD_SUMS_32 GD_SIXTEEN_SUMS(0)
#define GD_SUMS_64 GD_SUMS_32, GD_SIXTEEN_SUMS(16)
#define GD_SUMS_96 GD_SUMS_64, GD_SIXTEEN_SUMS(32)
#define GD_SUMS_128 GD_SUMS_96, GD_SIXTEEN_SUMS(48)
#define GD_SUMS_160 GD_SUMS_128, GD_SIXTEEN_SUMS(64)
#define GD_SUMS_192 GD_SUMS_160, GD_SIXTEEN_SUMS(80)
#define GD_SUMS_224 GD_SUMS_192, GD_SIXTEEN_SUMS(96)
#define GD_SUMS_256 GD_SUMS_224, GD_SIXTEEN_SUMS(112)
#define GD_WGMMA_OF(type, n, descriptors, transposes)                                   \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type          \
               " {" GD_REGISTERS_##n "}, " descriptors ", 1, 1, 1, " transposes ";"     \
               : GD_SUMS_##n : "l"(a), "l"(b), "n"(int{!kAAlongK}), "n"(int{!kBAlongK}))
#define GD_WGMMA(n, descriptors, transposes)                                            \
  if constexpr (kTileN == n && kBf16) GD_WGMMA_OF("bf16", n, descriptors, transposes);  \
  if constexpr (kTileN == n && !kBf16) GD_WGMMA_OF("f16", n, descriptors, transposes);

// 64 x kTileN sums += 64 x 16 of A times 16 x kTileN of B, both given by shared-memory descriptors.
template <int kTileN, bool kBf16, bool kAAlongK, bool kBAlongK>
GD_DEVICE void warpgroup_multiply(float (&sums)[kTileN / 2], uint64_t a, uint64_t b) {
  GD_WGMMA(32, "%16, %17", "%18, %19")
  GD_WGMMA(64, "%32, %33", "%34, %35")
  GD_WGMMA(96, "%48, %49", "%50, %51")
  GD_WGMMA(128, "%64, %65", "%66, %67")
  GD_WGMMA(192, "%96, %97", "%98, %99")
  GD_WGMMA(256, "%128, %129", "%130, %131")
}
// clang-format on

}  // namespace gd::cuda
