// Element types, and the small pieces of index arithmetic that all kernels share.
#pragma once

#include <cstring>

#include "backends/cuda/kernels/arguments.h"
#include "backends/cuda/kernels/instructions.cuh"

namespace gd::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kWholeWarp = 0xffffffff;

// The type that products of T are summed in.
template <class T>
using Sum = std::conditional_t<std::is_integral_v<T>, int32_t,
                               std::conditional_t<std::is_same_v<T, double>, double, float>>;

template <class T>
inline constexpr DType kTypeOf = std::is_same_v<T, float>    ? DType::kF32
                                 : std::is_same_v<T, double> ? DType::kF64
                                 : std::is_same_v<T, __half> ? DType::kF16
                                 : std::is_same_v<T, int8_t> ? DType::kI8
                                                             : DType::kBF16;

template <class T>
GD_DEVICE Sum<T> widen(T value) {
  if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    // As a shift, so that the compiler can take both halves of a word with one instruction each.
    return __uint_as_float(uint32_t{__bfloat16_as_ushort(value)} << 16);
  } else {
    return static_cast<Sum<T>>(value);
  }
}

// Adjacent elements that move in as few accesses as their size allows.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Run {
  T at[kCount];
};

template <class To, class From>
GD_DEVICE To same_bits(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), static_cast<const void*>(&from), sizeof(To));
  return to;
}

// Runs move as plain words, since a structure of 16-bit floats would be copied one member at a time.
template <int kBytes>
using Words = std::conditional_t<kBytes == 2, uint16_t, Run<uint32_t, (kBytes + 3) / 4>>;

template <class T, int kCount>
GD_DEVICE Run<T, kCount> load_run(const void* from) {
  const auto words = *static_cast<const Words<sizeof(T) * kCount>*>(from);
  return same_bits<Run<T, kCount>>(words);
}

template <class T, int kCount>
GD_DEVICE void store_run(void* to, const Run<T, kCount>& run) {
  if constexpr (sizeof(run) >= 16) {
    const auto chunks = same_bits<Run<uint4, sizeof(run) / 16>>(run);
#pragma unroll
    for (size_t i = 0; i < sizeof(run) / 16; ++i) store_vector(static_cast<uint4*>(to) + i, chunks.at[i]);
  } else if constexpr (sizeof(run) == 8) {
    store_vector(to, same_bits<uint2>(run));
  } else {
    *static_cast<Words<sizeof(run)>*>(to) = same_bits<Words<sizeof(run)>>(run);
  }
}

// Two floats as one word of 16-bit floats, in one instruction.
template <class T>
GD_DEVICE uint32_t round_pair(float first, float second) {
  if constexpr (std::is_same_v<T, __half>) return same_bits<uint32_t>(__floats2half2_rn(first, second));
  return same_bits<uint32_t>(__floats2bfloat162_rn(first, second));
}

GD_DEVICE int misalignment(const void* address, int alignment) {
  return reinterpret_cast<uintptr_t>(address) & (alignment - 1);
}

template <class T>
GD_DEVICE T least(T a, T b) {
  return a < b ? a : b;
}

// How many of `size` places from `first` on lie before `end`.
GD_DEVICE int count_before(int64_t end, int64_t first, int size) {
  return end <= first ? 0 : least<int64_t>(end - first, size);
}

struct Division {
  int quotient;
  int remainder;
};

GD_DEVICE Division divide(uint32_t number, const Divisor& by) {
  const uint32_t quotient = (__umulhi(number, by.multiplier) + number) >> by.shift;
  return {static_cast<int>(quotient), static_cast<int>(number - quotient * by.value)};
}

// Sums over each aligned group of `lanes` lanes, in an order that never changes.
template <class S>
GD_DEVICE S sum_over_lanes(S value, int lanes) {
#pragma unroll
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    if (distance < lanes) value += __shfl_xor_sync(kWholeWarp, value, distance);
  }
  return value;
}

template <class Arguments, class Function>
Kernel<Arguments> as_kernel(Function* function) {
  return {reinterpret_cast<const void*>(function)};
}

// Calls choose(T{}) with the C++ type of an input, for the types that our own kernels take.
template <class Choose>
auto for_input_type(DType type, Choose choose) -> decltype(choose(float{})) {
  if (type == DType::kF32) return choose(float{});
  if (type == DType::kF64) return choose(double{});
  if (type == DType::kF16) return choose(__half{});
  if (type == DType::kBF16) return choose(__nv_bfloat16{});
  if (type == DType::kI8) return choose(int8_t{});
  return {};
}

}  // namespace gd::cuda
