// Builds a KernelSet from an arithmetic: its tiles, and the packers that feed them.
#pragma once

#include "backends/cpu/kernel_table.h"
#include "backends/cpu/kernels/microkernel.h"
#include "backends/cpu/kernels/pack.h"

namespace gd::cpu {
namespace {

// A tile needs registers for its sums, its shorter side, one element of the longer, and any product
// that is not added at once.
template <class Math, Form F, int Rows, int Vectors>
constexpr bool has_tile() {
  if (Rows * Vectors + least(Rows, Vectors) + Math::kMultiplies > kRegisters) return false;
  // Three columns are awkward to store, but let sixteen registers take four rows.
  if (F == Form::kDot)
    return Rows <= 6 && Vectors <= 8 &&
           ((Vectors & (Vectors - 1)) == 0 || (Vectors == 3 && kRegisters == 16));
  // Taller tiles take more work to address, and pay only by covering a tiny matrix in one call.
  if (Rows > 8 && (Vectors > 1 || kRegisters < 32 || sizeof(typename Math::B) < 4 || Math::kGroup > 1))
    return false;
  // Wider tiles would gain little over those that are not folded.
  if (Math::kFold > 1) return Vectors <= 3;
  // Narrow vectors serve only an N that fits one.
  if (Math::kLanes < kWidth<typename Math::Scalar>) return Vectors == 1;
  return Vectors <= 4 || Vectors == 8 || (Vectors == 16 && Math::kMultiplies == 1);
}

template <class Math, Form F, int Rows, int Vectors>
constexpr Microkernel tile() {
  if constexpr (!has_tile<Math, F, Rows, Vectors>()) {
    return nullptr;
  } else if constexpr (F == Form::kDot) {
    return dot_kernel<Math, Rows, Vectors>;
  } else {
    return outer_kernel<Math, Rows, Vectors>;
  }
}

template <class To, class From, int Group, int Lanes, bool Panels>
constexpr void add_source(OperandFormat& format) {
  using Reader = WordReader<From, To, Group, Lanes>;
  if constexpr (Panels) {
    format.from_k_contiguous[kTypeIndex<From>] = transpose_to<Reader, true>;
    format.from_k_strided[kTypeIndex<From>] = copy_to_panels<Reader>;
  } else {
    format.from_k_contiguous[kTypeIndex<From>] = copy_to_rows<Reader>;
    format.from_k_strided[kTypeIndex<From>] = transpose_to<Reader, false>;
  }
}

template <class T, int Group, int Lanes, bool Panels>
constexpr OperandFormat operand_format() {
  OperandFormat format{.type = kDType<T>, .element_bytes = sizeof(T)};
  if constexpr (std::is_same_v<T, int16_t>) {
    add_source<T, int8_t, Group, Lanes, Panels>(format);
    add_source<T, uint8_t, Group, Lanes, Panels>(format);
  } else {
    add_source<T, T, Group, Lanes, Panels>(format);
    format.in_place = !Panels || Group == 1;
  }
  if constexpr (std::is_same_v<T, float> && Group == 1 && Lanes == kWidth<float>) {
    add_source<T, F16, Group, Lanes, Panels>(format);
    add_source<T, BF16, Group, Lanes, Panels>(format);
  }
  return format;
}

// Rows are packed in words of 4 bytes or more, whatever the kernel takes in a step.
template <class T>
constexpr OperandFormat row_format() {
  constexpr int kGroup = sizeof(T) < 4 ? 4 / sizeof(T) : 1;
  return operand_format<T, kGroup, kWidth<T> / kGroup, false>();
}

template <class Math>
constexpr OperandFormat panel_format() {
  using B = typename Math::B;
  if constexpr (Math::kFold == 1) {
    return operand_format<B, Math::kGroup, Math::kLanes, true>();
  } else {
    using Reader = WordReader<B, B, Math::Unfolded::kGroup, Math::Unfolded::kLanes>;
    OperandFormat format{.type = kDType<B>, .element_bytes = sizeof(B)};
    format.from_k_contiguous[kTypeIndex<B>] = transpose_to_folded<Reader, Math::kFold>;
    format.from_k_strided[kTypeIndex<B>] = copy_to_folded<Reader, Math::kFold>;
    return format;
  }
}

template <class Math, Form F>
constexpr KernelSet kernel_set() {
  using A = typename Math::A;
  using B = typename Math::B;
  KernelSet set{
      .form = F, .sum_type = kDType<typename Math::Scalar>, .fold = Math::kFold, .a = row_format<A>()};
  if constexpr (F == Form::kDot) {
    set.lanes = 1;
    set.depth = Math::kLanes * Math::kGroup;
    set.b = row_format<B>();
  } else {
    set.lanes = Math::kLanes;
    set.depth = Math::kGroup;
    set.b = panel_format<Math>();
    set.stacked_rows = kStackedRows<Math>;
    set.reads_weights =
        Math::kLanes == kWidth<typename Math::Scalar> && (Math::kGroup == 2 || !std::is_same_v<B, BF16>);
  }
  set.multiplies = Math::kMultiplies;
  set.widens_b = std::is_same_v<A, float> && sizeof(B) == 2;
  [&]<int... I>(std::integer_sequence<int, I...>) {
    ((set.tiles[I / kMaxVectors][I % kMaxVectors] =
          tile<Math, F, I / kMaxVectors + 1, I % kMaxVectors + 1>()),
     ...);
  }
  (std::make_integer_sequence<int, kMaxRows * kMaxVectors>{});
  return set;
}

}  // namespace
}  // namespace gd::cpu
