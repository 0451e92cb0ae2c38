// The ways to multiply and add. Microkernels are templates over these.
#pragma once

#include "backends/cpu/kernels/convert.h"

namespace gd::cpu {
namespace {

// One step takes Group elements of K for each of Lanes lanes. Derived types replace what they do differently.
template <class AType, class BType, class SumType, int Group = 1, int Lanes = kWidth<SumType>>
struct Arithmetic {
  using A = AType;
  using B = BType;
  using Scalar = SumType;
  using Sum = Vec<SumType, Lanes>;
  using Result = Sum;
  using BVector = Vec<Stored<B>, Lanes * Group>;
  static constexpr int kLanes = Lanes;
  static constexpr int kGroup = Group;
  // Multiply-adds that one vector of B feeds in turn.
  static constexpr int kPhases = 1;
  static constexpr int kMultiplies = 1;
  // Whether each packed row of A is preceded by the value that its sums start from.
  static constexpr bool kRowHeader = false;

  static GD_INLINE Sum broadcast_a(const char* a) { return broadcast<Sum>(load<Scalar>(a)); }
  static GD_INLINE Sum decode_b(BVector b, int /*phase*/) { return as<Sum>(convert<A, B>(b)); }
  static GD_INLINE Sum multiply_add(Sum a, Sum b, Sum sum) { return a * b + sum; }
  static GD_INLINE Result result(Sum sum) { return sum; }
};

template <class T, class B = T, int Lanes = kWidth<T>>
using Floating = Arithmetic<T, B, T, 1, Lanes>;

// For N up to half a vector: neighbouring lanes take the even and the odd k of one column.
struct FoldedF32 : Arithmetic<float, float, float, 2, kWidth<float> / 2> {
  using Sum = Vec<float, kWidth<float>>;

  static GD_INLINE Sum broadcast_a(const char* a) {
    return as<Sum>(broadcast<Vec<double, kLanes>>(load<double>(a)));
  }
  static GD_INLINE Sum decode_b(BVector b, int /*phase*/) { return b; }
  static GD_INLINE Sum multiply_add(Sum a, Sum b, Sum sum) { return a * b + sum; }
  static GD_INLINE Result result(Sum sum) {
    const Sum pairs = unzip<1, 2 * kLanes, 0>(sum, sum) + unzip<1, 2 * kLanes, 1>(sum, sum);
    return load<Result>(&pairs);
  }
};

// f32 by bf16 weights that are packed in pairs, as the dot-product instructions want them.
struct PairedBf16 : Arithmetic<float, BF16, float, 2> {
  static constexpr int kPhases = 2;
  static constexpr int kMultiplies = 2;

  static GD_INLINE Sum decode_b(BVector b, int phase) {
    const auto pairs = as<Vec<uint32_t, kLanes>>(b);
    return as<Sum>(phase == 0 ? pairs << 16 : pairs & 0xffff0000);
  }
};

// 8-bit integers widened to 16, whose products cannot saturate.
struct PairedI16 : Arithmetic<int16_t, int8_t, I32, 2> {
  static constexpr int kMultiplies = 2;

  static GD_INLINE Sum multiply_add(Sum a, Sum b, Sum sum) { return sum + multiply_i16_pairs(a, b); }
};

}  // namespace
}  // namespace gd::cpu
