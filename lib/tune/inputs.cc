#include "tune/inputs.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace gd {
namespace {

// Primes, so that no stride falls in step with a block, and distinct, so that products do not repeat.
constexpr int64_t kPeriodOfA = 32749;
constexpr int64_t kPeriodOfB = 32719;
constexpr int64_t kPeriodOfOthers = 32717;

double draw(DType type, std::mt19937_64& random) {
  const double unit = static_cast<double>(random() >> 11) * 0x1p-53;
  switch (type) {
    case DType::kU8:
      return std::floor(256 * unit);
    case DType::kI8:
      return std::floor(256 * unit) - 128;
    case DType::kI32:  // an initial C, which must leave room for the sum
      return std::floor(65536 * unit) - 32768;
    default:
      return 2 * unit - 1;
  }
}

Layout matrix(int64_t batch, int64_t rows, int64_t columns, bool transposed, int64_t ld,
              int64_t item_stride) {
  if (transposed) std::swap(rows, columns);
  return {item_stride == 0 ? 1 : batch, rows, columns, ld, item_stride};
}

}  // namespace

Input::Input(DType type, const Layout& layout, int64_t period, uint64_t seed)
    : type_(type), layout_(layout), values_(std::min(period, layout.span())) {
  block_.resize(values_.size() * size_of(type));
  std::mt19937_64 random(seed);
  for (int64_t i = 0; i < std::ssize(values_); ++i) {
    store_element(type, block_.data(), i, draw(type, random));
    values_[i] = load_element(type, block_.data(), i);
  }
}

Input Input::poison(DType type, const Layout& layout) {
  Input input;
  input.type_ = type;
  input.layout_ = layout;
  input.block_.assign(std::min<size_t>(input.bytes(), 1 << 18), kPoison);
  input.values_ = {load_element(type, input.block_.data(), 0)};
  return input;
}

void Input::gather(int64_t offset, int64_t step, std::span<double> out) const {
  const int64_t period = std::ssize(values_);
  offset %= period;
  step %= period;
  for (double& value : out) {
    value = values_[offset];
    offset += step;
    offset -= offset >= period ? period : 0;
  }
}

Inputs::Inputs(const Problem& problem, const Strides& strides, double alpha, double beta, uint64_t seed)
    : problem(problem), strides(strides), alpha(alpha), beta(beta) {
  const int64_t m = problem.m, n = problem.n, k = problem.k, batch = problem.batch;
  std::mt19937_64 seeds(seed);
  const auto vector = [&](DType type, int64_t length) {
    return Input(type, {.columns = length}, kPeriodOfOthers, seeds());
  };
  a = {problem.a_type, matrix(batch, m, k, problem.trans_a, strides.lda, strides.batch_a), kPeriodOfA,
       seeds()};
  b = {problem.b_type, matrix(batch, k, n, problem.trans_b, strides.ldb, strides.batch_b), kPeriodOfB,
       seeds()};
  const Layout output = matrix(batch, m, n, false, strides.ldc, strides.batch_c);
  c = beta == 0 ? Input::poison(problem.out_type, output)
                : Input(problem.out_type, output, kPeriodOfOthers, seeds());
  if (problem.bias != Bias::kNone) bias = vector(problem.out_type, problem.bias == Bias::kRow ? m : n);
  if (problem.row_scale) row_scale = vector(DType::kF32, m);
  if (problem.column_scale) column_scale = vector(DType::kF32, n);
}

}  // namespace gd
