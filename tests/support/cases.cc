#include "support/cases.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/arithmetic.h"

namespace gd::testing {
namespace {

struct Range {
  int64_t low;
  int64_t high;
};

struct Regime {
  Range m, n, k, batch;
  int64_t multiple = 1;  // of M, N and K
  bool square = false;   // N and K equal M
};

constexpr Regime kRegimes[] = {
    {{1, 17}, {1, 17}, {1, 17}, {1, 1}},             // tiny
    {{1, 17}, {1, 17}, {1, 17}, {2, 700}},           // tiny and batched
    {{2, 17}, {2, 17}, {2, 17}, {2, 700}, 1, true},  // the same, square
    {{8, 32}, {8, 32}, {8, 32}, {2, 300}, 8},        // the same, in whole vectors
    {{1, 2}, {1, 1500}, {1, 2500}, {1, 2}},          // a row or two
    {{1, 34}, {16, 600}, {16, 1500}, {1, 2}},        // a few rows
    {{1, 18}, {16, 900}, {64, 4200}, {1, 1}, 8},     // the same, aligned; M stays as drawn
    {{30, 900}, {1, 6}, {30, 900}, {1, 2}},          // a few columns
    {{500, 12000}, {1, 9}, {1, 9}, {1, 2}},          // huge M
    {{300, 3000}, {1, 33}, {1, 33}, {1, 1}},         // the same, wider
    {{1, 17}, {1, 17}, {2000, 50000}, {1, 2}},       // huge K
    {{8, 40}, {8, 40}, {2000, 16000}, {1, 1}, 8},    // the same, aligned
    {{1, 200}, {60, 700}, {1, 4}, {1, 3}},           // outer products
    {{16, 128}, {16, 256}, {1, 4}, {2, 12}, 8},      // the same, aligned and batched; K stays as drawn
    {{1, 140}, {1, 140}, {1, 140}, {1, 4}},          // small
    {{16, 160}, {16, 160}, {16, 160}, {1, 4}, 16},   // whole tiles
    {{64, 256}, {64, 256}, {64, 512}, {1, 1}, 64},   // whole blocks
    {{150, 450}, {150, 450}, {150, 700}, {1, 1}},    // medium
    {{1, 70}, {1, 70}, {0, 0}, {1, 3}},              // C is only scaled
};

struct Types {
  DType a, b, out;
  Precision precision = Precision::kExact;
};

using enum DType;
// The common ones stand twice.
constexpr Types kTypes[] = {
    {kF32, kF32, kF32},
    {kF16, kF16, kF16},
    {kBF16, kBF16, kBF16},
    {kF64, kF64, kF64},
    {kI8, kI8, kI32},
    {kF16, kF16, kF32},
    {kBF16, kBF16, kF32},
    {kF32, kF32, kF32},
    {kU8, kI8, kI32},
    {kF32, kF16, kF32},
    {kF32, kBF16, kF32},
    {kI8, kI8, kF32},
    {kF16, kF16, kF16},
    {kU8, kI8, kF32},
    {kF32, kF32, kF32, Precision::kTf32},
    {kF16, kF16, kF16, Precision::kAccumulateF16},
    {kBF16, kBF16, kBF16},
    {kF64, kF64, kF64},
    {kI8, kI8, kF16},
    {kI8, kI8, kBF16},
    {kE4M3, kE4M3, kBF16},
    {kE4M3, kE5M2, kF32},
    {kE5M2, kE4M3, kF16},
};

// Even on a logarithmic scale, since edges and special cases crowd the low end.
int64_t draw_size(Range range, int64_t multiple, Dice& dice) {
  if (range.low == range.high) return range.low;
  const double share = static_cast<double>(dice.between(0, 9999)) / 10000;
  const auto size = static_cast<int64_t>(range.low * std::pow((range.high + 1.0) / range.low, share));
  return range.low < multiple ? size : round_up(size, multiple);
}

void draw_shape(const Regime& regime, int64_t max_work, Dice& dice, Problem& problem) {
  problem.m = draw_size(regime.m, regime.multiple, dice);
  problem.n = regime.square ? problem.m : draw_size(regime.n, regime.multiple, dice);
  problem.k = regime.square ? problem.m : draw_size(regime.k, regime.multiple, dice);
  problem.batch = draw_size(regime.batch, 1, dice);
  while (problem.m * problem.n * std::max<int64_t>(problem.k, 1) * problem.batch > max_work) {
    int64_t* largest = std::max({&problem.m, &problem.n, &problem.k, &problem.batch},
                                [](const int64_t* x, const int64_t* y) { return *x < *y; });
    *largest = *largest > 2 * regime.multiple ? round_up(*largest / 2, regime.multiple) : *largest / 2;
  }
}

void draw_epilogue(Dice& dice, Problem& problem) {
  if (problem.out_type == kI32) return;
  if (size_of(problem.a_type) == 1) {
    problem.row_scale = dice.one_in(2);
    problem.column_scale = dice.one_in(2);
  }
  if (dice.one_in(2)) return;
  problem.bias = dice.among({Bias::kNone, Bias::kColumn, Bias::kColumn, Bias::kRow});
  problem.activation = dice.among(
      {Activation::kNone, Activation::kRelu, Activation::kSilu, Activation::kGelu, Activation::kGeluTanh});
}

// Gaps after rows and after items, which may keep, make or break 16-byte alignment.
void draw_gaps(Dice& dice, int64_t& ld, int64_t& batch_stride) {
  const int64_t rows = batch_stride / ld;
  ld = dice.among({ld, ld + dice.between(1, 9), ld + 16, round_up(ld, 16)});
  batch_stride = rows * ld + (rows == 0 ? 0 : dice.among<int64_t>({0, 0, 1, 6, 16}));
}

const char* name(Placement placement) {
  return std::array{"aligned", "offset", "flush"}[static_cast<size_t>(placement)];
}

}  // namespace

int64_t cases_per_cycle() { return std::ssize(kRegimes) * std::ssize(kTypes); }

Case make_case(uint64_t seed, int64_t index, int64_t max_work) {
  Dice dice(seed << 32 ^ index);
  Case call{.seed = dice.bits()};
  Problem& problem = call.problem;
  draw_shape(kRegimes[index % std::ssize(kRegimes)], max_work, dice, problem);
  const Types& types = kTypes[index / std::ssize(kRegimes) % std::ssize(kTypes)];
  problem.a_type = types.a;
  problem.b_type = types.b;
  problem.out_type = types.out;
  problem.precision = types.precision;
  problem.trans_a = dice.one_in(3);
  problem.trans_b = dice.one_in(2);

  // The fastest kernels take only the plainest calls, so each kind of oddity is absent from half the cases.
  if (dice.one_in(2)) {
    const bool whole = problem.out_type == kI32;
    call.alpha = dice.among({1.0, -1.0, whole ? 3 : 0.75});
    call.beta = dice.among({0.0, 1.0, whole ? -2 : -0.625});
    problem.reads_c = (call.beta != 0) != dice.one_in(4);  // the word is only a hint
    draw_epilogue(dice, problem);
    problem.broadcast_a = problem.batch > 1 && dice.one_in(4);
    problem.packed = problem.k > 0 && dice.one_in(6);
    problem.broadcast_b = problem.batch > 1 && (problem.packed || dice.one_in(4));
  }
  Strides& strides = call.strides = dense_strides(problem);
  if (dice.one_in(2)) {
    draw_gaps(dice, strides.lda, strides.batch_a);
    draw_gaps(dice, strides.ldb, strides.batch_b);
    draw_gaps(dice, strides.ldc, strides.batch_c);
  }
  problem = with_strides(problem, strides);

  const bool offsets = dice.one_in(3);
  for (Placement* placement : {&call.a, &call.b, &call.c, &call.vectors}) {
    *placement = offsets && dice.one_in(2)
                     ? Placement::kOffset
                     : dice.among({Placement::kAligned, Placement::kFlushEnd, Placement::kFlushEnd});
  }
  return call;
}

std::string to_string(const Case& call) {
  const Strides& s = call.strides;
  return absl::StrFormat("%s%s ld=%d/%d/%d batch strides=%d/%d/%d alpha=%g beta=%g A=%s B=%s C=%s vectors=%s",
                         gd::to_string(call.problem),
                         call.problem.packed && call.problem.trans_b ? " from a transposed B" : "", s.lda,
                         s.ldb, s.ldc, s.batch_a, s.batch_b, s.batch_c, call.alpha, call.beta, name(call.a),
                         name(call.b), name(call.c), name(call.vectors));
}

std::string types_of(const Problem& problem) {
  Problem bare{1, 1, 1, 1, problem.a_type, problem.b_type, problem.out_type};
  bare.precision = problem.precision;
  return gd::to_string(bare).substr(std::size("1,1,1,1"));
}

}  // namespace gd::testing
