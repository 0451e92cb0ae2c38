// The vector layer for 64-bit Arm. isa/portable.h says what each name means.
#pragma once

#include <arm_neon.h>

#include "backends/cpu/kernels/vector.h"

namespace gd::cpu {
namespace {

inline constexpr int kVectorBytes = 16;
inline constexpr int kRegisters = 32;
inline constexpr bool kFreeMasks = false;
inline constexpr bool kCanPermute = false;

template <class V>
using FirstLanes = PiecewiseLanes<V>;

template <class To, class V>
GD_INLINE Vec<To, kLanesOf<V>> extend(V v) {
  return __builtin_convertvector(v, Vec<To, kLanesOf<V>>);
}

GD_INLINE Vec<float, 4> from_f16(Vec<uint16_t, 4> v) {
  return as<Vec<float, 4>>(vcvt_f32_f16(as<float16x4_t>(v)));
}

GD_INLINE Vec<uint16_t, 4> to_f16(Vec<float, 4> v) {
  return as<Vec<uint16_t, 4>>(vcvt_f16_f32(as<float32x4_t>(v)));
}

GD_INLINE Vec<uint32_t, 4> multiply_i16_pairs(Vec<uint32_t, 4> a, Vec<uint32_t, 4> b) {
  const auto x = as<int16x8_t>(a), y = as<int16x8_t>(b);
  return as<Vec<uint32_t, 4>>(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
}

}  // namespace
}  // namespace gd::cpu
