// The vector layer for AVX-512 F, BW, DQ and VL. isa/portable.h says what each name means.
#pragma once

// GCC 12 mistakes the intrinsics' own "undefined" vectors for bugs.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#include "backends/cpu/kernels/vector.h"

namespace gd::cpu {
namespace {

inline constexpr int kVectorBytes = 64;
inline constexpr int kRegisters = 32;
inline constexpr bool kFreeMasks = true;
inline constexpr bool kCanPermute = true;

template <class V>
class FirstLanes {
 public:
  GD_INLINE explicit FirstLanes(int lanes)
      : mask_(_bzhi_u64(~0ULL, lanes * int{sizeof(ElementOf<V>) / kUnit})) {}

  GD_INLINE V load(const char* from) const {
    if constexpr (sizeof(V) == 64) {
      return as<V>(kUnit == 4 ? _mm512_maskz_loadu_epi32(mask_, from) : _mm512_maskz_loadu_epi8(mask_, from));
    } else if constexpr (sizeof(V) == 32) {
      return as<V>(kUnit == 4 ? _mm256_maskz_loadu_epi32(mask_, from) : _mm256_maskz_loadu_epi8(mask_, from));
    } else {
      return as<V>(kUnit == 4 ? _mm_maskz_loadu_epi32(mask_, from) : _mm_maskz_loadu_epi8(mask_, from));
    }
  }

  GD_INLINE void store(char* to, V v) const {
    if constexpr (sizeof(V) == 64) {
      kUnit == 4 ? _mm512_mask_storeu_epi32(to, mask_, as<__m512i>(v))
                 : _mm512_mask_storeu_epi8(to, mask_, as<__m512i>(v));
    } else if constexpr (sizeof(V) == 32) {
      kUnit == 4 ? _mm256_mask_storeu_epi32(to, mask_, as<__m256i>(v))
                 : _mm256_mask_storeu_epi8(to, mask_, as<__m256i>(v));
    } else {
      kUnit == 4 ? _mm_mask_storeu_epi32(to, mask_, as<__m128i>(v))
                 : _mm_mask_storeu_epi8(to, mask_, as<__m128i>(v));
    }
  }

 private:
  // Masks of whole words cost less than masks of bytes.
  static constexpr int kUnit = sizeof(ElementOf<V>) >= 4 ? 4 : 1;
  std::conditional_t<kUnit == 4, __mmask16, __mmask64> mask_;
};

template <class To, class V>
GD_INLINE Vec<To, kLanesOf<V>> extend(V v) {
  using Result = Vec<To, kLanesOf<V>>;
  using From = ElementOf<V>;
  if constexpr (sizeof(Result) != kVectorBytes || sizeof(To) == 8) {
    return __builtin_convertvector(v, Result);
  } else if constexpr (sizeof(From) == 2) {
    return as<Result>(_mm512_cvtepu16_epi32(as<__m256i>(v)));
  } else if constexpr (sizeof(To) == 4) {
    return as<Result>(_mm512_cvtepu8_epi32(as<__m128i>(v)));
  } else {
    return as<Result>(std::is_signed_v<From> ? _mm512_cvtepi8_epi16(as<__m256i>(v))
                                             : _mm512_cvtepu8_epi16(as<__m256i>(v)));
  }
}

GD_INLINE Vec<float, 16> from_f16(Vec<uint16_t, 16> v) { return _mm512_cvtph_ps(as<__m256i>(v)); }

GD_INLINE Vec<uint16_t, 16> to_f16(Vec<float, 16> v) {
  return as<Vec<uint16_t, 16>>(_mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

GD_INLINE Vec<uint32_t, 16> multiply_i16_pairs(Vec<uint32_t, 16> a, Vec<uint32_t, 16> b) {
  return as<Vec<uint32_t, 16>>(_mm512_madd_epi16(as<__m512i>(a), as<__m512i>(b)));
}

template <class V>
GD_INLINE V permute_words(V v, Vec<int32_t, 16> indices) {
  return as<V>(_mm512_permutexvar_ps(as<__m512i>(indices), as<__m512>(v)));
}

GD_INLINE Vec<float, 16> repeat_block(const void* from) { return _mm512_broadcast_f32x4(load<__m128>(from)); }

template <class V>
GD_INLINE auto as_first_lanes(V v) {
  using Whole = Vec<ElementOf<V>, kVectorBytes / sizeof(ElementOf<V>)>;
  if constexpr (sizeof(V) == 32) {
    return as<Whole>(_mm512_castps256_ps512(as<__m256>(v)));
  } else {
    return as<Whole>(_mm512_castps128_ps512(as<__m128>(v)));
  }
}

}  // namespace
}  // namespace gd::cpu
