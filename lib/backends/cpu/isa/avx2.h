// The vector layer for AVX2 with FMA and F16C. isa/portable.h says what each name means.
#pragma once

#include <immintrin.h>

#include "backends/cpu/kernels/vector.h"

namespace gd::cpu {
namespace {

inline constexpr int kVectorBytes = 32;
inline constexpr int kRegisters = 16;
inline constexpr bool kFreeMasks = false;
inline constexpr bool kCanPermute = true;

// Only loads use a mask: AMD's masked stores are microcoded, and slower than a few plain ones.
template <class V>
class FirstLanes : public PiecewiseLanes<V> {
 public:
  GD_INLINE explicit FirstLanes(int lanes)
      : PiecewiseLanes<V>(lanes),
        mask_(Vec<int32_t, 8>{0, 4, 8, 12, 16, 20, 24, 28} < lanes * static_cast<int>(sizeof(ElementOf<V>))) {
  }

  GD_INLINE V load(const char* from) const {
    const auto* words = reinterpret_cast<const float*>(from);
    if constexpr (sizeof(ElementOf<V>) >= 4 && sizeof(V) == 32) {
      return as<V>(_mm256_maskload_ps(words, as<__m256i>(mask_)));
    } else if constexpr (sizeof(ElementOf<V>) >= 4 && sizeof(V) == 16) {
      return as<V>(_mm_maskload_ps(words, _mm256_castsi256_si128(as<__m256i>(mask_))));
    } else {
      return PiecewiseLanes<V>::load(from);
    }
  }

 private:
  Vec<int32_t, 8> mask_;
};

template <class To, class V>
GD_INLINE Vec<To, kLanesOf<V>> extend(V v) {
  using Result = Vec<To, kLanesOf<V>>;
  if constexpr (sizeof(Result) != kVectorBytes || sizeof(V) != 16 || sizeof(To) == 8) {
    return __builtin_convertvector(v, Result);
  } else if constexpr (sizeof(To) == 4) {
    return as<Result>(_mm256_cvtepu16_epi32(as<__m128i>(v)));
  } else {
    return as<Result>(std::is_signed_v<ElementOf<V>> ? _mm256_cvtepi8_epi16(as<__m128i>(v))
                                                     : _mm256_cvtepu8_epi16(as<__m128i>(v)));
  }
}

GD_INLINE Vec<float, 8> from_f16(Vec<uint16_t, 8> v) { return _mm256_cvtph_ps(as<__m128i>(v)); }

GD_INLINE Vec<uint16_t, 8> to_f16(Vec<float, 8> v) {
  return as<Vec<uint16_t, 8>>(_mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

GD_INLINE Vec<uint32_t, 8> multiply_i16_pairs(Vec<uint32_t, 8> a, Vec<uint32_t, 8> b) {
  return as<Vec<uint32_t, 8>>(_mm256_madd_epi16(as<__m256i>(a), as<__m256i>(b)));
}

template <class V>
GD_INLINE V permute_words(V v, Vec<int32_t, 8> indices) {
  return as<V>(_mm256_permutevar8x32_ps(as<__m256>(v), as<__m256i>(indices)));
}

GD_INLINE Vec<float, 8> repeat_block(const void* from) {
  return as<Vec<float, 8>>(_mm256_broadcastsi128_si256(load<__m128i>(from)));
}

template <class Half>
GD_INLINE auto as_first_lanes(Half v) {
  return as<Vec<ElementOf<Half>, 2 * kLanesOf<Half>>>(_mm256_castps128_ps256(as<__m128>(v)));
}

}  // namespace
}  // namespace gd::cpu
