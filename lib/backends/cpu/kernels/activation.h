// Activations on vectors. NaN passes through each.
#pragma once

#include "backends/cpu/kernels/convert.h"
#include "core/kinds.h"

namespace gd::cpu {
namespace {

using F32Vector = Vec<float, kWidth<float>>;
using F64Vector = Vec<double, kWidth<double>>;

// e^x to a few units in the last place; 0 below -86 and infinity above 88.
GD_INLINE F32Vector exponential(F32Vector x) {
  using Bits = Vec<uint32_t, kWidth<float>>;
  // Adding 1.5 * 2^23 leaves the nearest integer in the low bits. ln 2 is split so that n times it is exact.
  const F32Vector shifted = x * 1.44269504F + 0x1.8p23F, n = shifted - 0x1.8p23F;
  const F32Vector r = x - n * 0x1.62e4p-1F - n * 0x1.7f7d1cp-20F;
  F32Vector series = broadcast<F32Vector>(1.0F / 720);
  constexpr float kTerms[] = {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1};
  GD_UNROLL for (int i = 0; i < 6; ++i) series = series * r + kTerms[i];
  const auto result = as<F32Vector>(as<Bits>(series) + (as<Bits>(shifted) << 23));
  return x < -86.0F ? F32Vector{} : x > 88.0F ? broadcast<F32Vector>(__builtin_inff()) : result;
}

// The normal distribution function, within 2e-7 (Abramowitz and Stegun, 7.1.26).
GD_INLINE F32Vector normal_cdf(F32Vector x) {
  const F32Vector t = 1.0F / (1.0F + (0.3275911F * 0.70710678F) * (x < 0 ? -x : x));
  constexpr float kTerms[] = {1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F};
  F32Vector series = t * (kTerms[0] / 2);
  GD_UNROLL for (int i = 1; i < 5; ++i) series = (series + kTerms[i] / 2) * t;
  const F32Vector tail = series * exponential(x * x * -0.5F);
  return x < 0 ? tail : 1.0F - tail;
}

// Callers who pay for doubles get the C library's accuracy.
GD_INLINE F64Vector exponential(F64Vector x) {
  for (int i = 0; i < kWidth<double>; ++i) x[i] = __builtin_exp(x[i]);
  return x;
}

GD_INLINE F64Vector normal_cdf(F64Vector x) {
  for (int i = 0; i < kWidth<double>; ++i) x[i] = __builtin_erfc(x[i] * -0.70710678118654752) / 2;
  return x;
}

template <class V>
GD_INLINE V activate(Activation activation, V x) {
  using T = ElementOf<V>;
  // tanh(y) / 2 + 1/2 is the logistic function of 2y, and this is 2 sqrt(2 / pi).
  constexpr T kGeluScale = 1.5957691216057307;
  switch (activation) {
    case Activation::kNone:
      break;
    case Activation::kRelu:
      return x < 0 ? V{} : x;
    case Activation::kSilu:
      return x / (1 + exponential(-x));
    case Activation::kGelu:
      return x * normal_cdf(x);
    case Activation::kGeluTanh:
      return x / (1 + exponential(x * (x * x * T(-0.044715 * kGeluScale) - kGeluScale)));
  }
  return x;
}

}  // namespace
}  // namespace gd::cpu
