// Products so small that a vector holds all of each operand. Permutations line the elements up, so every lane
// does useful work whatever the shape and layout.
#pragma once

#include "backends/cpu/kernel_table.h"
#include "backends/cpu/kernels/convert.h"

namespace gd::cpu {
namespace {

// One vector of C, for which setting up the loops would take longer than the arithmetic.
template <class T, int K>
void single_shuffle_kernel(const Shuffle& shuffle, int64_t /*count*/, const char* a, const char* b, char* c,
                           double alpha, double beta) {
  using V = Vec<T, kWidth<T>>;
  using Indices = Vec<int32_t, kWidth<int32_t>>;
  const V a_values = FirstLanes<V>(shuffle.a_lanes).load(a),
          b_values = FirstLanes<V>(shuffle.b_lanes).load(b);
  const auto term = [&](int k) GD_INLINE_LAMBDA {
    return permute_words(a_values, load<Indices>(shuffle.a_index[k])) *
           permute_words(b_values, load<Indices>(shuffle.b_index[k]));
  };
  V sum = term(0);
  GD_UNROLL for (int k = 1; k < K; ++k) sum += term(k);
  sum *= static_cast<T>(alpha);
  const FirstLanes<V> c_lanes(shuffle.c_lanes);
  if (beta != 0) sum += c_lanes.load(c) * static_cast<T>(beta);
  c_lanes.store(c, sum);
}

template <class T, int K>
void shuffle_kernel(const Shuffle& shuffle, int64_t count, const char* a, const char* b, char* c,
                    double alpha, double beta) {
  using V = Vec<T, kWidth<T>>;
  using Indices = Vec<int32_t, kWidth<int32_t>>;
  const FirstLanes<V> a_lanes(shuffle.a_lanes), b_lanes(least(shuffle.b_lanes, kWidth<T>)),
      c_lanes(shuffle.c_lanes);
  const int64_t a_next = shuffle.a_next, b_next = shuffle.b_next, c_next = shuffle.c_next;
  Indices a_index[K], b_index[K];
  GD_UNROLL for (int k = 0; k < K; ++k) {
    a_index[k] = load<Indices>(shuffle.a_index[k]);
    b_index[k] = load<Indices>(shuffle.b_index[k]);
  }

  V b_terms[K] = {};
  const auto arrange_b = [&](V values) {
    GD_UNROLL for (int k = 0; k < K; ++k) b_terms[k] = permute_words(values, b_index[k]);
  };
  const auto multiply = [&](V values) {
    V sum = permute_words(values, a_index[0]) * b_terms[0];
    GD_UNROLL for (int k = 1; k < K; ++k) sum += permute_words(values, a_index[k]) * b_terms[k];
    return sum;
  };
  if (shuffle.b_lanes > kWidth<T>) {  // only a B that all share
    GD_UNROLL for (int k = 0; k < K; ++k) {
      Indices words{};
      for (int i = 0; i < kWidth<int32_t>; ++i) words[i] = load<int32_t>(b + 4 * shuffle.b_index[k][i]);
      b_terms[k] = as<V>(words);
    }
  } else if (b_next == 0) {
    arrange_b(b_lanes.load(b));
  }

  // Far from the end, a whole vector reaches only into later products, which then write over the excess.
  if (count > kWidth<T> && alpha == 1 && beta == 0) {
    for (; b_next != 0 && count > kWidth<T>; --count, a += a_next, b += b_next, c += c_next) {
      arrange_b(load<V>(b));
      store(c, multiply(load<V>(a)));
    }
    for (; count > kWidth<T>; --count, a += a_next, c += c_next) store(c, multiply(load<V>(a)));
  }
  for (; count > 0; --count, a += a_next, b += b_next, c += c_next) {
    if (b_next != 0) arrange_b(b_lanes.load(b));
    V sum = multiply(a_lanes.load(a)) * static_cast<T>(alpha);
    if (beta != 0) sum += c_lanes.load(c) * static_cast<T>(beta);
    c_lanes.store(c, sum);
  }
}

}  // namespace
}  // namespace gd::cpu
