// Products whose K is so short that a vector's width of B stays in registers while the rows of A go by. With
// K fixed there is no inner loop, and a transposed B is turned round without passing through memory.
#pragma once

#include "backends/cpu/kernel_table.h"
#include "backends/cpu/kernels/convert.h"

namespace gd::cpu {
namespace {

// The first `columns` columns of B, one vector for each k.
template <int K, class V>
GD_INLINE void hold_b(const Resident& shape, const char* b, int columns, V* held) {
  constexpr int kLanes = kLanesOf<V>;
  const int64_t stride = shape.b_stride;
  if (!shape.b_transposed) {
    const FirstLanes<V> lanes(columns);
    GD_UNROLL for (int k = 0; k < K; ++k) held[k] = lanes.load(step_over(b, stride));
    return;
  }
  GD_UNROLL for (int first = 0; first < K; first += kLanes, b += sizeof(V)) {
    const int depth = least(K - first, kLanes);
    const FirstLanes<V> lanes(depth);
    const char* column = b;
    V square[kLanes];
    GD_UNROLL for (int j = 0; j < kLanes; ++j) square[j] = V{};
    GD_UNROLL for (int j = 0; j < kLanes; ++j) {
      if (j > 0 && j == columns) break;
      square[j] = lanes.load(step_over(column, stride));
    }
    transpose(square);
    GD_UNROLL for (int k = 0; k < kLanes; ++k) {
      if (k < depth) held[first + k] = square[k];
    }
  }
}

// Count vectors of C, whose terms from A are a(vector, k). A long sum is two chains, to keep the core busy.
template <int Count, int K, class V, class LoadA>
GD_INLINE void sum_terms(const V* held, LoadA a, V* sums) {
  constexpr int kSets = K > 4 && K + 2 * Count < kRegisters ? 2 : 1;
  V chains[kSets][Count];
  GD_UNROLL for (int k = 0; k < K; ++k) {
    GD_UNROLL for (int i = 0; i < Count; ++i) {
      V& sum = chains[k % kSets][i];
      sum = k < kSets ? a(i, k) * held[k] : a(i, k) * held[k] + sum;
    }
  }
  GD_UNROLL for (int i = 0; i < Count; ++i) sums[i] =
      kSets == 1 ? chains[0][i] : chains[0][i] + chains[kSets - 1][i];
}

// Writes Count vectors of C, and moves `c` past them.
template <int Count, class V>
GD_INLINE void write_sums(V* sums, const FirstLanes<V>& lanes, char*& c, int64_t stride, bool scales,
                          double alpha, double beta) {
  using T = ElementOf<V>;
  if (scales) [[unlikely]] {
    GD_UNROLL for (int i = 0; i < Count; ++i) sums[i] *= static_cast<T>(alpha);
    if (const char* old = c; beta != 0) {
      GD_UNROLL for (int i = 0; i < Count; ++i) sums[i] +=
          lanes.load(step_over(old, stride)) * static_cast<T>(beta);
    }
  }
  GD_UNROLL for (int i = 0; i < Count; ++i) lanes.store(step_over(c, stride), sums[i]);
}

// A vector holds part of one row of C.
template <class T, int Lanes, int K>
void resident_kernel(const Resident& shape, int64_t items, int64_t rows, const char* a, const char* b,
                     char* c, double alpha, double beta) {
  using V = Vec<T, Lanes>;
  const bool scales = alpha != 1 || beta != 0;
  do {
    int64_t column = 0;
    do {
      const int columns = least<int64_t>(shape.columns - column, Lanes);
      V held[K];
      hold_b<K>(shape, b + column * shape.b_column, columns, held);
      const FirstLanes<V> lanes(columns);
      const char* from = a;
      char* to = c + column * sizeof(T);
      int64_t left = rows;
      const auto take_rows = [&]<int Count>(std::integral_constant<int, Count>) GD_INLINE_LAMBDA {
        for (; left >= Count; left -= Count, from += Count * shape.a_row) {
          const char* terms = from;
          const auto term = [&](int i, int k) GD_INLINE_LAMBDA {
            if (i == 0 && k > 0) terms = opaque(terms + shape.a_step);
            return broadcast<V>(load<T>(terms + i * shape.a_row));
          };
          V sums[Count];
          sum_terms<Count, K>(held, term, sums);
          write_sums<Count>(sums, lanes, to, shape.c_row, scales, alpha, beta);
        }
      };
      take_rows(std::integral_constant<int, (K + 6 <= kRegisters ? 4 : 2)>{});
      take_rows(std::integral_constant<int, 1>{});
    } while ((column += Lanes) < shape.columns);
    a += shape.a_next, b += shape.b_next, c += shape.c_next;
  } while (--items > 0);
}

// A vector holds several whole rows of a dense C, and another those of a dense A, which it permutes for each
// k.
template <class T, int K>
void grouped_resident_kernel(const Resident& shape, int64_t items, int64_t rows, const char* a, const char* b,
                             char* c, double alpha, double beta) {
  using V = Vec<T, kWidth<T>>;
  using Indices = Vec<int32_t, kWidth<int32_t>>;
  const bool scales = alpha != 1 || beta != 0;
  const int64_t group = shape.group, columns = shape.columns, c_step = group * shape.c_row;
  const FirstLanes<V> a_lanes(group * K), c_lanes(group * columns);
  const Indices b_index = load<Indices>(shape.b_index);
  Indices a_index[K];
  GD_UNROLL for (int k = 0; k < K; ++k) a_index[k] = load<Indices>(shape.a_index) + k * int{sizeof(T) / 4};
  do {
    Vec<T, kWidth<T> / 2> narrow[K];
    hold_b<K>(shape, b, columns, narrow);
    V held[K];
    GD_UNROLL for (int k = 0; k < K; ++k) held[k] = permute_words(as_first_lanes(narrow[k]), b_index);
    const char* from = a;
    char* to = c;
    const auto take_group = [&](const FirstLanes<V>& in, const FirstLanes<V>& out) GD_INLINE_LAMBDA {
      const V terms = in.load(step_over(from, group * K * sizeof(T)));
      V sum;
      sum_terms<1, K>(
          held, [&](int, int k) GD_INLINE_LAMBDA { return permute_words(terms, a_index[k]); }, &sum);
      write_sums<1>(&sum, out, to, c_step, scales, alpha, beta);
    };
    int64_t left = rows;
    for (; left >= group; left -= group) take_group(a_lanes, c_lanes);
    if (left > 0) take_group(FirstLanes<V>(left * K), FirstLanes<V>(left * columns));
    a += shape.a_next, b += shape.b_next, c += shape.c_next;
  } while (--items > 0);
}

}  // namespace
}  // namespace gd::cpu
