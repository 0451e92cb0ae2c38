#include "tune/reference.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <random>

#include "absl/strings/str_format.h"
#include "core/arithmetic.h"

namespace gd {
namespace {

// `count` indices below `size`: the first, the last, and one from each of equal stretches between them.
std::vector<int64_t> spread(int64_t size, int64_t count, std::mt19937_64& random) {
  std::vector<int64_t> indices;
  const double stretch = static_cast<double>(size) / count;
  for (int64_t i = 0; i < count; ++i) {
    const auto start = static_cast<int64_t>(i * stretch);
    indices.push_back(start + static_cast<int64_t>(random() % static_cast<int64_t>(stretch)));
  }
  indices.front() = 0;
  indices.back() = size - 1;
  return indices;
}

double unit_roundoff(DType type) {
  switch (type) {
    case DType::kF64:
      return 0x1p-53;
    case DType::kF16:
      return 0x1p-11;
    case DType::kBF16:
      return 0x1p-8;
    case DType::kI32:
      return 0;
    default:
      return 0x1p-24;
  }
}

double accumulator_roundoff(const Problem& problem) {
  return std::min(unit_roundoff(problem.out_type), unit_roundoff(DType::kF32));
}

// The error allowed before the activation, as a share of an element's magnitude. The worst-case bound, K
// roundings of the sum of |products|, would pass a dropped product from K = 2000 on. This one relies on the
// data's random signs, and lies about ten standard deviations out for any order of summation.
double relative_error(const Problem& problem) {
  const auto k = static_cast<double>(problem.k);
  const bool tf32 = problem.precision == Precision::kTf32;
  double roundings = 16 + 3 * std::sqrt(k);
  // Tensor cores truncate the sum after every 4 to 16 products, and errors of one sign do not cancel.
  if (tf32 || (size_of(problem.a_type) <= 2 && !is_integer(problem.a_type))) roundings += k / 8;
  double error = roundings * accumulator_roundoff(problem);
  if (tf32) error += 0x1p-9;  // both factors are cut to 10 bits
  if (problem.precision == Precision::kAccumulateF16)
    error += (2 + std::sqrt(k)) * unit_roundoff(DType::kF16);
  // For 8-bit floats, tensor cores keep about 13 bits of the sum.
  if (problem.a_type == DType::kE4M3 || problem.a_type == DType::kE5M2) error += (8 + k / 32) * 0x1p-13;
  return error;
}

// The error of the activation's own arithmetic, as a share of its argument.
double activation_error(const Problem& problem) {
  if (problem.activation == Activation::kNone || problem.activation == Activation::kRelu) return 0;
  // cuBLASLt's fused GELU may use the hardware's tanh, which is good to 11 bits.
  if (problem.activation == Activation::kGeluTanh && problem.out_type != DType::kF64) return 0x1p-11;
  return 32 * accumulator_roundoff(problem);
}

double activate(Activation activation, double x) {
  switch (activation) {
    case Activation::kNone:
      break;
    case Activation::kRelu:
      return std::max(x, 0.0);
    case Activation::kSilu:
      return x / (1 + std::exp(-x));
    case Activation::kGelu:
      return 0.5 * x * std::erfc(-x / std::numbers::sqrt2);
    case Activation::kGeluTanh:
      return 0.5 * x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  }
  return x;
}

double rounded(DType type, double value) {
  double storage = 0;
  store_element(type, &storage, 0, value);
  return load_element(type, &storage, 0);
}

template <typename Sum>
struct Dot {
  Sum sum = 0;
  double squares = 0;

  void add(const double* a, const double* b, int64_t length) {
    constexpr int kLanes = sizeof(Sum) == sizeof(double) ? 4 : 1;  // independent chains, which vectorise
    std::array<Sum, kLanes> lane_sums{};
    std::array<Sum, kLanes> lane_squares{};
    for (int64_t i = 0; i < length; i += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane) {
        const Sum product = Sum{a[i + lane]} * b[i + lane];
        lane_sums[lane] += product;
        lane_squares[lane] += product * product;
      }
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      sum += lane_sums[lane];
      squares += lane_squares[lane];
    }
  }
};

// Reads `length` values along K, from `start`, for each of `lines`, and pads each line with zeros to `pitch`.
void gather_lines(const Input& input, bool k_is_contiguous, int64_t item, std::span<const int64_t> lines,
                  int64_t start, int64_t length, int64_t pitch, std::vector<double>& out) {
  const Layout& layout = input.layout();
  out.assign(lines.size() * pitch, 0);
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::span<double> line(&out[i * pitch], length);
    if (k_is_contiguous) {
      input.gather(layout.offset(item, lines[i], start), 1, line);
    } else {
      input.gather(layout.offset(item, start, lines[i]), layout.row_stride, line);
    }
  }
}

}  // namespace

Grid sample_grid(const Problem& problem, int64_t limit) {
  std::array<int64_t, 3> counts = {problem.batch, problem.m, problem.n};
  while (counts[0] * counts[1] * counts[2] > std::max<int64_t>(limit, 8)) {
    int64_t& largest = *std::max_element(counts.begin(), counts.end());
    largest -= ceil_div(largest, 8);
  }
  std::mt19937_64 random(limit);
  return {spread(problem.batch, counts[0], random), spread(problem.m, counts[1], random),
          spread(problem.n, counts[2], random)};
}

Reference::Reference(const Inputs& inputs, Grid grid)
    : type_(inputs.problem.out_type), grid_(std::move(grid)) {
  for (const int64_t item : grid_.items) {
    if (type_ == DType::kF64) {
      add_item<long double>(inputs, item);
    } else {
      add_item<double>(inputs, item);
    }
  }
}

template <typename Sum>
void Reference::add_item(const Inputs& inputs, int64_t item) {
  constexpr int64_t kChunk = 256;
  const Problem& problem = inputs.problem;
  std::vector<Dot<Sum>> dots(grid_.rows.size() * grid_.columns.size());
  std::vector<double> a;
  std::vector<double> b;
  for (int64_t start = 0; start < problem.k; start += kChunk) {
    const int64_t length = std::min(kChunk, problem.k - start);
    const int64_t pitch = round_up(length, 4);
    gather_lines(inputs.a, !problem.trans_a, item, grid_.rows, start, length, pitch, a);
    gather_lines(inputs.b, problem.trans_b, item, grid_.columns, start, length, pitch, b);
    auto dot = dots.begin();
    for (size_t i = 0; i < a.size(); i += pitch) {
      for (size_t j = 0; j < b.size(); j += pitch) (dot++)->add(&a[i], &b[j], pitch);
    }
  }

  constexpr double kSteepestSlope = 1.13;  // of any activation
  const double error_before = kSteepestSlope * relative_error(problem);
  const double error_within = activation_error(problem);
  // A sum in f16 is also rounded to the spacing of f16's subnormal numbers.
  const double least_magnitude = problem.precision == Precision::kAccumulateF16 ? 0x1p-12 : 0;
  auto dot = dots.begin();
  for (const int64_t row : grid_.rows) {
    for (const int64_t column : grid_.columns) {
      const int64_t offset = inputs.c.layout().offset(item, row, column);
      const double gain = inputs.alpha * (problem.row_scale ? inputs.row_scale.at(row) : 1) *
                          (problem.column_scale ? inputs.column_scale.at(column) : 1);
      const double old = inputs.beta == 0 ? 0 : inputs.beta * inputs.c.at(offset);
      const double bias =
          problem.bias == Bias::kNone ? 0 : inputs.bias.at(problem.bias == Bias::kRow ? row : column);
      const auto linear = static_cast<double>(gain * dot->sum + old + bias);
      // A partial sum is a random walk, whose reach is the root of the products' squares.
      const double partial_sum = 2 * std::sqrt(dot->squares) + std::abs(static_cast<double>(dot->sum));
      const double magnitude =
          std::abs(gain) * partial_sum + std::abs(old) + std::abs(bias) + least_magnitude;
      const double value = activate(problem.activation, linear);
      const double error = error_before * magnitude + error_within * std::abs(linear);
      // Rounding the interval's ends allows for exactly one rounding to C's type, overflow included.
      elements_.push_back({value, magnitude, rounded(type_, value - error), rounded(type_, value + error)});
      offsets_.push_back(offset);
      ++dot;
    }
  }
}

absl::Status Reference::check(std::span<const double> found, Strictness strictness) const {
  const double leeway = strictness == Strictness::kPeer ? 8 * unit_roundoff(type_) : 0;
  size_t wrong = 0;
  size_t first = 0;
  for (size_t i = 0; i < elements_.size(); ++i) {
    const Element& element = elements_[i];
    const double slack = leeway * element.magnitude;
    const bool right = found[i] >= element.low - slack && found[i] <= element.high + slack;  // NaN is not
    if (!right && wrong++ == 0) first = i;
  }
  if (wrong == 0) return absl::OkStatus();
  const size_t columns = grid_.columns.size();
  const size_t rows = grid_.rows.size();
  return absl::DataLossError(
      absl::StrFormat("wrong answer in %d of %d elements checked: item %d, row %d, column %d is %.9g, not "
                      "%.9g (%.9g to %.9g)",
                      wrong, elements_.size(), grid_.items[first / columns / rows],
                      grid_.rows[first / columns % rows], grid_.columns[first % columns], found[first],
                      elements_[first].value, elements_[first].low, elements_[first].high));
}

}  // namespace gd
