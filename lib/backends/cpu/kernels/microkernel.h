// The microkernels: a tile of sums kept in registers while K goes by.
#pragma once

#include "backends/cpu/kernel_table.h"
#include "backends/cpu/kernels/arithmetic.h"

namespace gd::cpu {
namespace {

// The addresses of evenly spaced rows, which must be asked for in order. It takes two registers, however many
// rows there are.
class RowWalk {
 public:
  GD_INLINE RowWalk(const char* first, int64_t stride) : base_(first), stride_(stride) {}

  GD_INLINE const char* operator()(int row) {
    if (row == 0) return base_;
    if (row % 2 == 1) return base_ + stride_;
    return base_ = opaque(base_ + 2 * stride_);
  }

 private:
  const char* base_;
  int64_t stride_;
};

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

// A multiply-add's result takes so long that a small tile would leave the core idle. It keeps this many sets
// of sums instead, which take the steps in turn.
template <class Math, int Sums>
constexpr int kChains = Math::kMultiplies > 1 || Sums > 4 ? 1
                        : Sums > 2                        ? 2
                                                          : 4;

// Calls step(a set of sums) for each Depth elements by which `k` exceeds `stop`.
template <int Chains, int Sums, int Depth, class Sum, class Step>
GD_INLINE void take_steps(int64_t& k, int64_t stop, Sum* sums, Step step) {
  int64_t left = k - stop;
  k = stop;
  if constexpr (Chains > 1) {
    for (; left > (Chains - 1) * Depth; left -= Chains * Depth) {
      GD_UNROLL for (int chain = 0; chain < Chains; ++chain) step(sums + chain * Sums);
    }
    for (; left > 0; left -= Depth) step(sums);
  } else {
    do step(sums);
    while ((left -= Depth) > 0);
  }
}

template <int Chains, int Sums, class Sum>
GD_INLINE void join_chains(Sum* sums) {
  GD_UNROLL for (int i = Chains * Sums - 1; i >= Sums; --i) sums[i - Sums] += sums[i];
}

// Asks the cache for the next few lines of the lookahead, if there is one. Gives how much of `k` will be left
// at the next pause.
GD_INLINE int64_t pause(Lookahead* ahead, int64_t k) {
  if (ahead == nullptr) [[likely]]
    return 0;
  const char *line = ahead->line, *row_end = ahead->row_end;
  for (int64_t count = ahead->lines_per_pause; count > 0; --count, line += kCacheLine) {
    if (line >= row_end) {
      Region& region = *ahead->region;
      if (region.rows == 0) break;
      line = region.row - reinterpret_cast<uintptr_t>(region.row) % kCacheLine;
      row_end = ahead->row_end = region.row + region.row_bytes;
      region.row += region.stride;
      if (--region.rows == 0) ++ahead->region;
    }
    __builtin_prefetch(line, 0, /*into L2*/ 2);
  }
  ahead->line = line;
  return k - least(k, ahead->k_per_pause);
}

// Takes steps until `stop` is left of K. The two flags are constants where it is inlined.
template <class Math, int Rows, int Vectors>
GD_INLINE void outer_steps(const Sweep& sweep, const char*& a, const char*& b, int64_t& k, int64_t stop,
                           typename Math::Sum* sums, bool masked, bool prefetches) {
  using BVector = typename Math::BVector;
  const FirstLanes<BVector> last(sweep.last_lanes);
  const auto step = [&](typename Math::Sum* set) GD_INLINE_LAMBDA {
    GD_UNROLL for (int phase = 0; phase < Math::kPhases; ++phase) {
      RowWalk a_row(a + phase * sizeof(typename Math::A), sweep.a_row), b_vector(b, sweep.b_vector);
      accumulate<Math, Rows, Vectors>(
          set, [&](int i) GD_INLINE_LAMBDA { return Math::broadcast_a(a_row(i)); },
          [&](int j) GD_INLINE_LAMBDA {
            const char* from = b_vector(j);
            if (prefetches && phase == 0) __builtin_prefetch(from + sweep.b_ahead);
            // A B that is grouped along K has been packed, and so padded.
            if constexpr (Math::kGroup == 1) {
              if (masked && j == Vectors - 1) return Math::decode_b(last.load(from), phase);
            }
            return Math::decode_b(load<BVector>(from), phase);
          });
    }
    a = opaque(a + sweep.a_step), b = opaque(b + sweep.b_step);
  };
  take_steps<kChains<Math, Rows * Vectors>, Rows * Vectors, Math::kGroup>(k, stop, sums, step);
}

// The step that holds the last `count` elements of K. B has been padded for it, and A has not.
template <class Math, int Rows, int Vectors>
GD_INLINE void partial_step(const Sweep& sweep, const char* a, const char* b, int count,
                            typename Math::Sum* sums) {
  RowWalk a_row(a, sweep.a_row), b_vector(b, sweep.b_vector);
  accumulate<Math, Rows, Vectors>(
      sums, [&](int i) GD_INLINE_LAMBDA { return Math::broadcast_a(a_row(i), count); },
      [&](int j) GD_INLINE_LAMBDA { return Math::decode_b(load<typename Math::BVector>(b_vector(j)), 0); });
}

// How many rows of a transposed A the kernels of a narrow N can take in each load.
template <class Math>
constexpr int kStackedRows = kWidth<typename Math::Scalar> / Math::kLanes / Math::kFold;

// The sums for a transposed A and an N of up to half a vector. Rows of A lie side by side, so one broadcast
// fetches a stack of them, and neighbouring lanes sum them against the same element of B.
template <int Rows, int Stack, class Narrow>
GD_INLINE void stacked_outer_products(const Sweep& sweep, const char* a, const char* b, Narrow* results) {
  using T = ElementOf<Narrow>;
  using Math = Folded<Floating<T>, Stack>;
  using Sum = typename Math::Sum;
  constexpr int kSums = (Rows + Stack - 1) / Stack, kSets = kChains<Math, kSums>, kWords = sizeof(T) / 4;
  const FirstLanes<Narrow> last(sweep.last_lanes);
  const auto word = lane_numbers<kWidth<int32_t>>();
  const auto each_repeated = word / (Stack * kWords) * kWords + word % kWords;
  // The last stack overlaps the one before it, since the rows after may lie outside A.
  const auto first_row = [](int stack) { return least(stack * Stack, Rows - Stack); };
  Sum sums[kSets * kSums];
  GD_UNROLL for (int i = 0; i < kSets * kSums; ++i) sums[i] = Sum{};
  for (int64_t k = sweep.k; k > 0;) {
    take_steps<kSets, kSums, 1>(k, pause(sweep.lookahead, k), sums, [&](Sum* set) GD_INLINE_LAMBDA {
      const Sum columns = permute_words(as_first_lanes(last.load(b)), each_repeated);
      GD_UNROLL for (int i = 0; i < kSums; ++i) set[i] +=
          Math::broadcast_a(a + first_row(i) * sizeof(T)) * columns;
      a = opaque(a + sweep.a_step), b = opaque(b + sweep.b_step);
    });
  }
  join_chains<kSets, kSums>(sums);
  const auto by_rows =
      (word / kWords % Math::kLanes * Stack + word / kWords / Math::kLanes) * kWords + word % kWords;
  GD_UNROLL for (int i = 0; i < kSums; ++i) {
    const Sum rows = permute_words(sums[i], by_rows);
    GD_UNROLL for (int row = 0; row < Stack; ++row) results[first_row(i) + row] =
        piece_of<Narrow>(&rows, row);
  }
}

template <int Rows, int Vectors, class Result>
GD_INLINE void write_tile(const Sweep& sweep, Result* results, int last_lanes, char* c, double alpha,
                          double beta) {
  using Scalar = ElementOf<Result>;
  if (alpha != 1) [[unlikely]] {
    GD_UNROLL for (int i = 0; i < Rows * Vectors; ++i) results[i] *= to_scalar<Scalar>(alpha);
  }
  const FirstLanes<Result> last(last_lanes);
  const int64_t c_row = sweep.c_row;
  char* row = nullptr;
  const auto place = [&](int i) GD_INLINE_LAMBDA {
    if (i % Vectors == 0) row = opaque(i == 0 ? c : row + c_row);
    return row + i % Vectors * sizeof(Result);
  };
  if (beta != 0) {
    GD_UNROLL for (int i = 0; i < Rows * Vectors; ++i) {
      const char* old = place(i);
      results[i] +=
          (i % Vectors == Vectors - 1 ? last.load(old) : load<Result>(old)) * to_scalar<Scalar>(beta);
    }
  }
  if (last_lanes == kLanesOf<Result>) [[likely]] {
    GD_UNROLL for (int i = 0; i < Rows * Vectors; ++i) store(place(i), results[i]);
    return;
  }
  GD_UNROLL for (int i = 0; i < Rows * Vectors; ++i) {
    char* to = place(i);
    i % Vectors == Vectors - 1 ? last.store(to, results[i]) : store(to, results[i]);
  }
}

// Rows by Vectors vectors of C, from broadcast elements of A and vectors along the rows of B.
template <class Math, int Rows, int Vectors>
void outer_kernel(const Sweep& sweep, int64_t tiles, const char* a, const char* b, char* c, double alpha,
                  double beta) {
  using Sum = typename Math::Sum;
  using Scalar = typename Math::Scalar;
  constexpr int kSums = Rows * Vectors, kSets = kChains<Math, kSums>;
  // The totals of two folded vectors are written as one.
  constexpr int kJoined = Math::kFold > 1 && Vectors % 2 == 0 ? 2 : 1;
  using Result = Vec<Scalar, Math::kLanes * kJoined>;
  constexpr bool kCanStack = Rows >= kLeastStackedRows && kStackedRows<Math> != 1;
  do {
    Result results[kSums / kJoined];
    if (!kCanStack || sweep.a_row != sizeof(Scalar)) {
      Sum sums[kSets * kSums];
      GD_UNROLL for (int i = 0; i < kSets * kSums; ++i) {
        sums[i] = i < kSums ? broadcast<Sum>(first_sum<Math>(a + i / Vectors * sweep.a_row)) : Sum{};
      }
      const char *a_now = a, *b_now = b;
      for (int64_t k = Math::kFold > 1 ? sweep.k & -Math::kGroup : sweep.k; k > 0;) {
        const int64_t stop = pause(sweep.lookahead, k);
        const bool partial = Math::kGroup == 1 && !sweep.b_padded && sweep.last_lanes < Math::kLanes;
        if (Math::kLanes == kWidth<Scalar> && sweep.b_ahead != 0 && !partial) [[unlikely]] {
          outer_steps<Math, Rows, Vectors>(sweep, a_now, b_now, k, stop, sums, false, /*prefetches=*/true);
        } else if (kFreeMasks || partial) {
          outer_steps<Math, Rows, Vectors>(sweep, a_now, b_now, k, stop, sums, /*masked=*/true, false);
        } else {
          outer_steps<Math, Rows, Vectors>(sweep, a_now, b_now, k, stop, sums, false, false);
        }
      }
      join_chains<kSets, kSums>(sums);
      if constexpr (Math::kFold > 1) {
        if (const int rest = sweep.k & (Math::kGroup - 1); rest > 0) {
          partial_step<Math, Rows, Vectors>(sweep, a_now, b_now, rest, sums);
        }
        add_runs<kSums, Math::kFold>(sums);
      }
      GD_UNROLL for (int i = 0; i < kSums / kJoined; ++i) results[i] = piece_of<Result>(sums, i);
    } else if constexpr (kCanStack) {
      stacked_outer_products<Rows, kStackedRows<Math>>(sweep, a, b, results);
    }
    write_tile<Rows, Vectors / kJoined>(sweep, results, (kJoined - 1) * Math::kLanes + sweep.last_lanes, c,
                                        alpha, beta);
    a += sweep.a_next, b += sweep.b_next, c += sweep.c_next;
  } while (--tiles > 0);
}

// Leaves the totals in the first of `sums`, one a lane, row after row.
template <class Math, int Rows, int Columns>
GD_INLINE void dot_products(const Sweep& sweep, const char* a, const char* b, typename Math::Sum* sums) {
  using Sum = typename Math::Sum;
  using BVector = typename Math::BVector;
  constexpr int kDepth = kLanesOf<BVector>, kSums = Rows * Columns, kSets = kChains<Math, kSums>;
  using AVector = Vec<Stored<typename Math::A>, kDepth>;
  GD_UNROLL for (int i = 0; i < kSets * kSums; ++i) sums[i] = Sum{};

  for (int64_t k = sweep.k & -kDepth; k > 0;) {
    const int64_t stop = pause(sweep.lookahead, k);
    const auto run = [&](bool prefetches) GD_INLINE_LAMBDA {
      take_steps<kSets, kSums, kDepth>(k, stop, sums, [&](Sum* set) GD_INLINE_LAMBDA {
        RowWalk a_row(a, sweep.a_row), b_column(b, sweep.b_vector);
        accumulate<Math, Rows, Columns>(
            set, [&](int i) GD_INLINE_LAMBDA { return load<Sum>(a_row(i)); },
            [&](int j) GD_INLINE_LAMBDA {
              const char* from = b_column(j);
              if (prefetches) __builtin_prefetch(from + sweep.b_ahead, 0, /*into L2*/ 2);
              return Math::decode_b(load<BVector>(from), 0);
            });
        a = opaque(a + sizeof(AVector)), b = opaque(b + sizeof(BVector));
      });
    };
    __builtin_expect(sweep.b_ahead != 0, 0) ? run(true) : run(false);
  }
  join_chains<kSets, kSums>(sums);
  if (const int rest = sweep.k & (kDepth - 1); rest > 0) {
    const FirstLanes<AVector> a_tail(rest);
    const FirstLanes<BVector> b_tail(rest);
    RowWalk a_row(a, sweep.a_row), b_column(b, sweep.b_vector);
    accumulate<Math, Rows, Columns>(
        sums, [&](int i) GD_INLINE_LAMBDA { return as<Sum>(a_tail.load(a_row(i))); },
        [&](int j) GD_INLINE_LAMBDA { return Math::decode_b(b_tail.load(b_column(j)), 0); });
  }
  add_lanes<kSums>(sums);
}

// Rows by Columns elements of C, each the dot product of a row of A and a column of B that lie along K.
template <class Math, int Rows, int Columns>
void dot_kernel(const Sweep& sweep, int64_t tiles, const char* a, const char* b, char* c, double alpha,
                double beta) {
  using Sum = typename Math::Sum;
  using Scalar = typename Math::Scalar;
  constexpr int kSums = Rows * Columns, kPiece = least(Columns & -Columns, Math::kLanes);
  using Piece = Vec<Scalar, kPiece>;
  do {
    Sum sums[kChains<Math, kSums> * kSums];
    dot_products<Math, Rows, Columns>(sweep, a, b, sums);
    const auto write = [&](auto totals, int row, char* place, bool reads_c) GD_INLINE_LAMBDA {
      if constexpr (Math::kRowHeader) totals += first_sum<Math>(a + row * sweep.a_row);
      totals *= to_scalar<Scalar>(alpha);
      if (reads_c) totals += load<decltype(totals)>(place) * to_scalar<Scalar>(beta);
      store(place, totals);
    };
    const auto write_rows = [&](bool reads_c) GD_INLINE_LAMBDA {
      const int64_t c_row = sweep.c_row;
      char* row = c;
      GD_UNROLL for (int i = 0; i < kSums; i += kPiece) {
        if (i > 0 && i % Columns == 0) row = opaque(row + c_row);
        write(piece_of<Piece>(sums, i / kPiece), i / Columns, row + i % Columns * sizeof(Scalar), reads_c);
      }
    };
    if (Columns == 1 || sweep.c_column == 0) [[likely]] {
      beta != 0 ? write_rows(true) : write_rows(false);
    } else {
      Scalar totals[kSums + Math::kLanes];
      GD_UNROLL for (int i = 0; i < kSums; i += Math::kLanes) store(totals + i, sums[i / Math::kLanes]);
      for (unsigned i = 0; i < kSums; ++i) {
        write(totals[i], i / Columns, c + i / Columns * sweep.c_row + i % Columns * sweep.c_column,
              beta != 0);
      }
    }
    a += sweep.a_next, b += sweep.b_next, c += sweep.c_next;
  } while (--tiles > 0);
}

}  // namespace
}  // namespace gd::cpu
