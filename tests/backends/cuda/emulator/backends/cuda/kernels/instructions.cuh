// Stands in for the kernels' header of the same name, and for the built-ins of CUDA C++ that they use.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <vector_types.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "backends/cuda/emulator/threads.h"

#define GD_DEVICE inline
#define GD_DEVICE_OUTLINED inline
#define GD_KERNEL(registers)
#define GD_ARGUMENTS(Type) const Type&

namespace gd::cuda {

inline const emulator::Index& threadIdx = emulator::thread_index;
inline const emulator::Index& blockIdx = emulator::block_index;
inline const emulator::Index& blockDim = emulator::block_size;
inline const emulator::Index& gridDim = emulator::grid_size;

inline void __syncthreads() { emulator::sync_block(); }
inline void __syncwarp() { emulator::sync_warp(); }
inline uint32_t __umulhi(uint32_t a, uint32_t b) { return uint64_t{a} * b >> 32; }
inline float __uint_as_float(uint32_t bits) { return std::bit_cast<float>(bits); }
inline float __fdividef(float a, float b) { return a / b; }
inline float __expf(float x) { return std::exp(x); }

inline uint32_t __funnelshift_r(uint32_t low, uint32_t high, int shift) {
  return (uint64_t{high} << 32 | low) >> shift % 32;
}

template <class T>
T __shfl_sync(unsigned /*mask*/, T value, int lane) {
  emulator::Offer offer{};
  std::memcpy(offer.data(), &value, sizeof(T));
  std::memcpy(&value, emulator::exchange_in_warp(offer)[lane].data(), sizeof(T));
  return value;
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  return __shfl_sync(mask, value, threadIdx.x % 32 ^ distance);
}

inline void require_alignment(uintptr_t address, int bytes) {
  if (address % bytes != 0) emulator::fault("a misaligned address");
}

inline char* shared_memory() { return emulator::shared_memory(); }
inline uint32_t shared_address(const void* pointer) {
  return static_cast<const char*>(pointer) - shared_memory();
}
inline void await_previous_kernel() {}
inline void await_copies() {}
inline int64_t opaque(int64_t value) { return value; }

// A real read, which shows that the address lies within an operand.
inline void prefetch_line(const void* address) {
  static_cast<void>(char{*static_cast<const volatile char*>(address)});
}

inline void prefetch_to_l2(const void* address, uint32_t bytes) {
  require_alignment(reinterpret_cast<uintptr_t>(address) | bytes, 16);
  prefetch_line(address);
  prefetch_line(static_cast<const char*>(address) + bytes - 1);
}

inline uint4 load_streaming(const void* address) { return *static_cast<const uint4*>(address); }
inline void store_vector(void* to, const uint4& words) { *static_cast<uint4*>(to) = words; }
inline void store_vector(void* to, const uint2& words) { *static_cast<uint2*>(to) = words; }

template <int kBytes>
void copy_async(void* to, const void* from, int valid) {
  require_alignment(reinterpret_cast<uintptr_t>(from) | shared_address(to), kBytes);
  std::memset(to, 0, kBytes);
  std::memcpy(to, from, valid);
}

// A table, since this is the innermost step of the emulated tensor cores.
template <class T>
float from_bits(uint16_t bits) {
  static const auto* const table = [] {
    static float values[1 << 16];
    for (int i = 0; i < 1 << 16; ++i) {
      values[i] = std::is_same_v<T, __half> ? __half2float(__ushort_as_half(i)) : __uint_as_float(i * 65536U);
    }
    return values;
  }();
  return table[bits];
}

template <class T>
void warp_multiply(float (&sums)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
  const emulator::Offer* lanes = emulator::exchange_in_warp({a[0], a[1], a[2], a[3], b[0], b[1]});
  const int lane = threadIdx.x % 32;
  for (int i = 0; i < 4; ++i) {
    const int column = lane % 4 * 2 + i % 2;
    for (int k = 0; k < 16; ++k) {
      const uint64_t a_pair = lanes[lane / 4 * 4 + k % 8 / 2][i / 2 + k / 8 * 2];
      const uint64_t b_pair = lanes[column * 4 + k % 8 / 2][4 + k / 8];
      sums[i] += from_bits<T>(a_pair >> k % 2 * 16) * from_bits<T>(b_pair >> k % 2 * 16);
    }
  }
}

}  // namespace gd::cuda
