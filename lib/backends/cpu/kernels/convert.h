// Element types, and conversions between vectors of them. Include an isa/ header first.
#pragma once

#include "backends/cpu/kernels/vector.h"
#include "core/kinds.h"

namespace gd::cpu {
namespace {

enum class F16 : uint16_t {};
enum class BF16 : uint16_t {};
// Sums of integers are unsigned, so that they wrap as the hardware's do.
using I32 = uint32_t;

// What a lane holds for an element of type T.
template <class T>
using Stored = std::conditional_t<std::is_enum_v<T>, uint16_t, T>;

template <class T>
constexpr int kWidth = kVectorBytes / sizeof(T);

template <class T>
constexpr DType kDType = std::is_same_v<T, float>     ? DType::kF32
                         : std::is_same_v<T, double>  ? DType::kF64
                         : std::is_same_v<T, F16>     ? DType::kF16
                         : std::is_same_v<T, BF16>    ? DType::kBF16
                         : std::is_same_v<T, int8_t>  ? DType::kI8
                         : std::is_same_v<T, uint8_t> ? DType::kU8
                                                      : DType::kI32;
template <class T>
constexpr int kTypeIndex = static_cast<int>(kDType<T>);

template <class V>
GD_INLINE auto to_bf16(V v) {
  const auto bits = as<Vec<uint32_t, kLanesOf<V>>>(v);
  // Rounding could carry a NaN's payload into its sign.
  // NOLINTNEXTLINE(misc-redundant-expression)
  const auto rounded = v != v ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1);
  return __builtin_convertvector(rounded >> 16, Vec<uint16_t, kLanesOf<V>>);
}

template <class To, class From, class V>
GD_INLINE Vec<Stored<To>, kLanesOf<V>> convert(V v) {
  using Result = Vec<Stored<To>, kLanesOf<V>>;
  if constexpr (std::is_same_v<To, From>) {
    return v;
  } else if constexpr (std::is_same_v<From, F16>) {
    return from_f16(v);
  } else if constexpr (std::is_same_v<From, BF16>) {
    return as<Result>(extend<uint32_t>(v) << 16);
  } else if constexpr (std::is_same_v<To, F16>) {
    return to_f16(v);
  } else if constexpr (std::is_same_v<To, BF16>) {
    return to_bf16(v);
  } else if constexpr (std::is_same_v<From, I32>) {
    return __builtin_convertvector(as<Vec<int32_t, kLanesOf<V>>>(v), Result);
  } else {
    return extend<To>(v);
  }
}

// Alpha or beta in the type of the sums.
template <class T>
GD_INLINE T to_scalar(double value) {
  if constexpr (std::is_same_v<T, I32>) return static_cast<I32>(static_cast<int64_t>(value));
  return static_cast<T>(value);
}

}  // namespace
}  // namespace gd::cpu
