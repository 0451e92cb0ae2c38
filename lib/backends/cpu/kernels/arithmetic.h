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
  using BVector = Vec<Stored<B>, Lanes * Group>;
  static constexpr int kLanes = Lanes;
  static constexpr int kGroup = Group;
  static constexpr int kFold = 1;
  // Multiply-adds that one vector of B feeds in turn.
  static constexpr int kPhases = 1;
  static constexpr int kMultiplies = 1;
  // Whether each packed row of A is preceded by the value that its sums start from.
  static constexpr bool kRowHeader = false;

  static GD_INLINE Sum broadcast_a(const char* a) { return broadcast<Sum>(load<Scalar>(a)); }
  static GD_INLINE Sum decode_b(BVector b, int /*phase*/) { return as<Sum>(convert<A, B>(b)); }
  static GD_INLINE Sum multiply_add(Sum a, Sum b, Sum sum) { return a * b + sum; }
};

template <class T, class B = T, int Lanes = kWidth<T>>
using Floating = Arithmetic<T, B, T, 1, Lanes>;

// For few columns: Fold neighbouring lanes take successive steps of one column, and one broadcast fetches all
// those steps of a row. So no lane idles, and there are fewer loads.
template <class Base, int Fold>
struct Folded : Base {
  using Unfolded = Base;
  using typename Base::Scalar;
  using typename Base::Sum;
  static constexpr int kFold = Fold;
  static constexpr int kLanes = Base::kLanes / Fold;
  static constexpr int kGroup = Base::kGroup * Fold;

  static GD_INLINE Sum broadcast_a(const void* a) {
    if constexpr (Fold * sizeof(Scalar) == 8) {
      return as<Sum>(broadcast<Vec<double, kWidth<double>>>(load<double>(a)));
    } else {
      return as<Sum>(repeat_block(static_cast<const Scalar*>(a)));
    }
  }

  // For a last step that has only `count` elements.
  static GD_INLINE Sum broadcast_a(const char* a, int count) {
    using Element = Stored<typename Base::A>;
    const auto block = FirstLanes<Vec<Element, 16 / sizeof(Element)>>(count).load(a);
    return broadcast_a(&block);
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
