// The vector layer with no intrinsics: all that an instruction set must supply to kernels/.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace gd::cpu {
namespace {

inline constexpr int kVectorBytes = 16;
inline constexpr int kRegisters = 16;
// Whether FirstLanes costs no more than a plain load or store.
inline constexpr bool kFreeMasks = false;
// Whether there are permute_words(vector, indices), as_first_lanes(a narrower vector) and repeat_block(the
// address of 16 bytes), and vectors are wide enough to gain from them.
inline constexpr bool kCanPermute = false;

// Loads and stores of a vector's first lanes. The other lanes load as zero, and their memory is not touched.
template <class V>
using FirstLanes = PiecewiseLanes<V>;

// Widens each integer lane.
template <class To, class V>
GD_INLINE Vec<To, kLanesOf<V>> extend(V v) {
  return __builtin_convertvector(v, Vec<To, kLanesOf<V>>);
}

using Floats = Vec<float, 4>;
using Words = Vec<uint32_t, 4>;
inline constexpr uint32_t kExponentShift = (127 - 15) << 23;

GD_INLINE Floats from_f16(Vec<uint16_t, 4> v) {
  const Words half = extend<uint32_t>(v), magnitude = half & 0x7fff;
  const Words normal = (magnitude << 13) + kExponentShift;
  const Floats subnormal = __builtin_convertvector(as<Vec<int32_t, 4>>(magnitude), Floats) * 0x1p-24F;
  const Words finite = magnitude < 0x400 ? as<Words>(subnormal) : normal;
  return as<Floats>((magnitude >= 0x7c00 ? normal + kExponentShift : finite) | (half & 0x8000) << 16);
}

// Rounds to nearest even.
GD_INLINE Vec<uint16_t, 4> to_f16(Floats v) {
  const Words magnitude = as<Words>(v) & 0x7fffffff;
  const Floats size = as<Floats>(magnitude);
  // The last place of 0.5 is worth 2^-24, as a subnormal's is, so the addition does the rounding.
  const Words subnormal = as<Words>(size + 0.5F) - as<uint32_t>(0.5F);
  const Words normal = (magnitude - kExponentShift + 0xfff + (magnitude >> 13 & 1)) >> 13;
  const Words special = magnitude > 0x7f800000 ? broadcast<Words>(0x7e00) : broadcast<Words>(0x7c00);
  const Words half = size < 0x1p-14F ? subnormal : size < 0x1p16F ? normal : special;
  return __builtin_convertvector(half | (as<Words>(v) >> 16 & 0x8000), Vec<uint16_t, 4>);
}

// Each lane holds two i16. Multiplies them in pairs and adds the two products.
GD_INLINE Words multiply_i16_pairs(Words a, Words b) {
  const auto high = [](Words v) { return as<Words>(as<Vec<int32_t, 4>>(v) >> 16); };
  return high(a) * high(b) + high(a << 16) * high(b << 16);
}

}  // namespace
}  // namespace gd::cpu
