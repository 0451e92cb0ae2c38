// Every kernel that an instruction set gets from its vector layer alone.
#pragma once

#include "backends/cpu/kernel_table.h"
#include "backends/cpu/kernels/finish.h"
#include "backends/cpu/kernels/kernel_set.h"
#include "backends/cpu/kernels/resident.h"
#include "backends/cpu/kernels/shuffle.h"

namespace gd::cpu {
namespace {

// Extra sets are for vectors narrower than the instruction set's widest.
template <class... Extra>
constexpr KernelSet kSets[] = {
    kernel_set<Floating<float>, Form::kOuter>(),
    kernel_set<Floating<double>, Form::kOuter>(),
    kernel_set<Floating<float, F16>, Form::kOuter>(),
    kernel_set<Floating<float, BF16>, Form::kOuter>(),
    kernel_set<PairedBf16, Form::kOuter>(),
    kernel_set<PairedI16, Form::kOuter>(),
    kernel_set<Floating<float>, Form::kDot>(),
    kernel_set<Floating<double>, Form::kDot>(),
    kernel_set<Floating<float, F16>, Form::kDot>(),
    kernel_set<Floating<float, BF16>, Form::kDot>(),
    kernel_set<PairedI16, Form::kDot>(),
    kernel_set<Extra, Form::kOuter>()...,
};

template <class T, int K>
constexpr ResidentKernels resident_kernels() {
  constexpr int kHalf = kWidth<T> / 2;
  ResidentKernels kernels{.whole = resident_kernel<T, kWidth<T>, K>};
  if constexpr (kHalf >= 4) kernels.half = resident_kernel<T, kHalf, K>;
  if constexpr (kHalf >= 4 && K <= kHalf) kernels.grouped = grouped_resident_kernel<T, K>;
  return kernels;
}

template <class Sum, class... Out>
constexpr void add_routines(KernelTable& table) {
  SumRoutines& routines = table.routines[kTypeIndex<Sum>];
  ((routines.finish[kTypeIndex<Out>] = Finishing<Sum, Out>::run), ...);
  using Word = std::conditional_t<sizeof(Sum) == 4, float, double>;
  routines.transpose = row_format<Word>().from_k_strided[kTypeIndex<Word>];
  if constexpr (kCanPermute && std::is_floating_point_v<Sum>) {
    [&]<int... K>(std::integer_sequence<int, K...>) {
      ((routines.shuffle[K] = {shuffle_kernel<Sum, K + 1>, single_shuffle_kernel<Sum, K + 1>}), ...);
    }
    (std::make_integer_sequence<int, least(kMaxShuffleK, kWidth<Sum>)>{});
    [&]<int... K>(std::integer_sequence<int, K...>) {
      ((routines.resident[K] = resident_kernels<Sum, K + 1>()), ...);
    }
    (std::make_integer_sequence<int, least(kMaxResidentK, kRegisters - 4)>{});
  }
}

template <class... Extra>
constexpr KernelTable kernel_table() {
  KernelTable table{.vector_bytes = kVectorBytes, .sets = kSets<Extra...>};
  add_routines<float, float, F16, BF16>(table);
  add_routines<double, double>(table);
  add_routines<I32, I32, float, F16, BF16>(table);
  return table;
}

}  // namespace
}  // namespace gd::cpu
