// The kernels' only contact with PTX, apart from hopper_instructions.cuh. The tests replace both files
// to run the kernels on the host.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

#define GD_DEVICE __device__ __forceinline__
#define GD_DEVICE_OUTLINED static __device__ __noinline__
#define GD_KERNEL(registers) __global__ __maxnreg__(registers)
#define GD_ARGUMENTS(Type) const __grid_constant__ Type

namespace gd::cuda {

GD_DEVICE char* shared_memory() {
  extern __shared__ __align__(1024) char memory[];
  return memory;
}

GD_DEVICE uint32_t shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// From Hopper on, a kernel may start before the stream's previous one has ended. It must not read or
// write global memory until this returns. Only then may the next kernel start, so at most two overlap.
GD_DEVICE void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\ngriddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// Safe before await_previous_kernel: all writes go through L2, so what it holds is never stale.
// Address and size are multiples of 16.
GD_DEVICE void prefetch_to_l2([[maybe_unused]] const void* address, [[maybe_unused]] uint32_t bytes) {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes) : "memory");
#endif
}

// The same for the bytes around one address.
GD_DEVICE void prefetch_line([[maybe_unused]] const void* address) {
#if __CUDA_ARCH__ >= 900
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

// The value, which the compiler may assume nothing about.
GD_DEVICE int64_t opaque(int64_t value) {
  asm volatile("" : "+l"(value));
  return value;
}

// For data that is read once, and would push the rest out of L1.
GD_DEVICE uint4 load_streaming(const void* address) {
  uint4 value;
  asm volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
               : "l"(address));
  return value;
}

// To global memory. Written as assignments, these are sometimes split into one store for each word.
GD_DEVICE void store_vector(void* to, const uint4& words) {
  asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(words.x), "r"(words.y), "r"(words.z),
               "r"(words.w));
}
GD_DEVICE void store_vector(void* to, const uint2& words) {
  asm volatile("st.global.v2.u32 [%0], {%1, %2};" ::"l"(to), "r"(words.x), "r"(words.y));
}

// Reads `valid` bytes, and writes them to shared memory with zeros up to kBytes. All kBytes must lie
// within the operand, since compute-sanitizer counts them as read.
template <int kBytes>
GD_DEVICE void copy_async(void* to, const void* from, int valid) {
  if constexpr (kBytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
                 "r"(valid)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global.L2::256B [%0], [%1], %3, %2;" ::"r"(shared_address(to)),
                 "l"(from), "r"(valid), "n"(kBytes)
                 : "memory");
  }
}

GD_DEVICE void await_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// A warp's 16x8 sums += 16x16 of A times 16x8 of B, in the fragment layout of PTX's mma.m16n8k16.
template <class T>
GD_DEVICE void warp_multiply(float (&sums)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
#define GD_MMA(type)                                                         \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  if constexpr (std::is_same_v<T, __half>) {
    GD_MMA("f16");
  } else {
    GD_MMA("bf16");
  }
#undef GD_MMA
}

}  // namespace gd::cuda
