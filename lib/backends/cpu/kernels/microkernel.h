// The microkernels: a tile of sums kept in registers while K goes by.
#pragma once

#include "backends/cpu/kernel_table.h"
#include "backends/cpu/kernels/arithmetic.h"

namespace gd::cpu {
namespace {

// sums[i][j] += a(i) * b(j). The shorter side waits in registers while the longer one passes.
template <class Math, int Rows, int Vectors, class LoadA, class LoadB>
GD_INLINE void accumulate(typename Math::Sum* sums, LoadA a, LoadB b) {
  if constexpr (Vectors <= Rows) {
    typename Math::Sum held[Vectors];
    GD_UNROLL for (int j = 0; j < Vectors; ++j) held[j] = in_register(b(j));
    GD_UNROLL for (int i = 0; i < Rows; ++i, sums += Vectors) {
      const auto passing = Vectors > 1 ? in_register(a(i)) : a(i);
      GD_UNROLL for (int j = 0; j < Vectors; ++j) sums[j] = Math::multiply_add(passing, held[j], sums[j]);
    }
  } else {
    typename Math::Sum held[Rows];
    GD_UNROLL for (int i = 0; i < Rows; ++i) held[i] = in_register(a(i));
    GD_UNROLL for (int j = 0; j < Vectors; ++j, ++sums) {
      const auto passing = Rows > 1 ? in_register(b(j)) : b(j);
      GD_UNROLL for (int i = 0; i < Rows; ++i) sums[i * Vectors] =
          Math::multiply_add(held[i], passing, sums[i * Vectors]);
    }
  }
}

template <class Math>
GD_INLINE typename Math::Scalar first_sum(const char* a_row) {
  using Scalar = typename Math::Scalar;
  return Math::kRowHeader ? load<Scalar>(a_row - sizeof(Scalar)) : Scalar{};
}

template <class Math, int Rows, int Vectors, bool Masked, bool Prefetches>
GD_INLINE void outer_products(const Sweep& sweep, const char* a, const char* b, typename Math::Sum* sums) {
  using BVector = typename Math::BVector;
  const FirstLanes<BVector> last(sweep.last_lanes);
  for (int64_t k = sweep.k; k > 0; k -= Math::kGroup, a += sweep.a_step, b += sweep.b_step) {
    const char* ahead = b + sweep.b_ahead;
    GD_UNROLL for (int phase = 0; phase < Math::kPhases; ++phase) {
      accumulate<Math, Rows, Vectors>(
          sums,
          [&](int i) { return Math::broadcast_a(a + i * sweep.a_row + phase * sizeof(typename Math::A)); },
          [&](int j) {
            const char* from = b + j * sweep.b_vector;
            if (Prefetches && phase == 0) __builtin_prefetch(ahead + j * sweep.b_vector);
            return Math::decode_b(Masked && j == Vectors - 1 ? last.load(from) : load<BVector>(from), phase);
          });
    }
  }
}

// Rows by Vectors vectors of C, from broadcast elements of A and vectors along the rows of B.
template <class Math, int Rows, int Vectors>
void outer_kernel(const Sweep& sweep, int64_t tiles, const char* a, const char* b, char* c, double alpha,
                  double beta) {
  using Sum = typename Math::Sum;
  using Result = typename Math::Result;
  using Scalar = typename Math::Scalar;
  for (; tiles > 0; --tiles, a += sweep.a_next, b += sweep.b_next, c += sweep.c_next) {
    Sum sums[Rows * Vectors];
    GD_UNROLL for (int i = 0; i < Rows * Vectors; ++i) {
      sums[i] = broadcast<Sum>(first_sum<Math>(a + i / Vectors * sweep.a_row));
    }

    // A B that is grouped along K has been packed, and so padded.
    const bool partial = Math::kGroup == 1 && !sweep.b_padded && sweep.last_lanes < Math::kLanes;
    if (Math::kLanes == kWidth<Scalar> && sweep.b_ahead != 0 && !partial) {
      outer_products<Math, Rows, Vectors, false, true>(sweep, a, b, sums);
    } else if (partial || (Math::kGroup == 1 && kFreeMasks)) {
      outer_products<Math, Rows, Vectors, true, false>(sweep, a, b, sums);
    } else {
      outer_products<Math, Rows, Vectors, false, false>(sweep, a, b, sums);
    }

    Result results[Rows * Vectors];
    GD_UNROLL for (int i = 0; i < Rows * Vectors; ++i) results[i] = Math::result(sums[i]);
    if (alpha != 1) {
      GD_UNROLL for (int i = 0; i < Rows * Vectors; ++i) results[i] *= to_scalar<Scalar>(alpha);
    }
    const FirstLanes<Result> last(sweep.last_lanes);
    const int64_t c_row = sweep.c_row;
    const auto place = [&](int i) { return c + i / Vectors * c_row + i % Vectors * sizeof(Result); };
    if (beta != 0) {
      GD_UNROLL for (int i = 0; i < Rows * Vectors; ++i) {
        const Result old = i % Vectors == Vectors - 1 ? last.load(place(i)) : load<Result>(place(i));
        results[i] += old * to_scalar<Scalar>(beta);
      }
    }
    if (sweep.last_lanes == Math::kLanes) {
      GD_UNROLL for (int i = 0; i < Rows * Vectors; ++i) store(place(i), results[i]);
      continue;
    }
    GD_UNROLL for (int i = 0; i < Rows * Vectors; ++i) {
      i % Vectors == Vectors - 1 ? last.store(place(i), results[i]) : store(place(i), results[i]);
    }
  }
}

// Rows by Columns elements of C, each the dot product of a row of A and a column of B that lie along K.
template <class Math, int Rows, int Columns>
void dot_kernel(const Sweep& sweep, int64_t tiles, const char* a, const char* b, char* c, double alpha,
                double beta) {
  using Sum = typename Math::Sum;
  using BVector = typename Math::BVector;
  using Scalar = typename Math::Scalar;
  constexpr int kDepth = kLanesOf<BVector>;
  using AVector = Vec<Stored<typename Math::A>, kDepth>;
  for (; tiles > 0; --tiles, a += sweep.a_next, b += sweep.b_next, c += sweep.c_next) {
    Sum sums[Rows * Columns];
    GD_UNROLL for (int i = 0; i < Rows * Columns; ++i) sums[i] = Sum{};

    const char *a_now = a, *b_now = b;
    int64_t k = sweep.k;
    const auto whole_steps = [&](bool prefetches) __attribute__((always_inline)) {
      for (; k >= kDepth; k -= kDepth, a_now += sizeof(AVector), b_now += sizeof(BVector)) {
        const char* ahead = b_now + sweep.b_ahead;
        accumulate<Math, Rows, Columns>(
            sums, [&](int i) { return load<Sum>(a_now + i * sweep.a_row); },
            [&](int j) {
              if (prefetches) __builtin_prefetch(ahead + j * sweep.b_vector, 0, /*into L2*/ 2);
              return Math::decode_b(load<BVector>(b_now + j * sweep.b_vector), 0);
            });
      }
    };
    sweep.b_ahead != 0 ? whole_steps(true) : whole_steps(false);
    if (k > 0) {
      const FirstLanes<AVector> a_tail(k);
      const FirstLanes<BVector> b_tail(k);
      accumulate<Math, Rows, Columns>(
          sums, [&](int i) { return as<Sum>(a_tail.load(a_now + i * sweep.a_row)); },
          [&](int j) { return Math::decode_b(b_tail.load(b_now + j * sweep.b_vector), 0); });
    }

    add_lanes<Rows * Columns>(sums);
    constexpr int kPiece = least(Columns & -Columns, Math::kLanes);
    using Piece = Vec<Scalar, kPiece>;
    const int64_t c_row = sweep.c_row;
    GD_UNROLL for (int i = 0; i < Rows * Columns; i += kPiece) {
      char* place = c + i / Columns * c_row + i % Columns * sizeof(Scalar);
      const Sum totals = sums[i / Math::kLanes];
      Piece result = load<Piece>(reinterpret_cast<const char*>(&totals) + i % Math::kLanes * sizeof(Scalar));
      if constexpr (Math::kRowHeader) result += first_sum<Math>(a + i / Columns * sweep.a_row);
      result *= to_scalar<Scalar>(alpha);
      if (beta != 0) result += load<Piece>(place) * to_scalar<Scalar>(beta);
      store(place, result);
    }
  }
}

}  // namespace
}  // namespace gd::cpu
