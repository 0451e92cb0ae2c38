// From sums of products to elements of C: scales, alpha, beta, bias, activation and one rounding.
#pragma once

#include "backends/cuda/kernels/elements.cuh"

namespace gd::cuda {

GD_DEVICE float logistic(float x) { return __fdividef(1.0f, 1.0f + __expf(-x)); }
GD_DEVICE double logistic(double x) { return 1.0 / (1.0 + exp(-x)); }
GD_DEVICE float error_function(float x) { return erff(x); }
GD_DEVICE double error_function(double x) { return erf(x); }

template <class S, int kCount>
GD_DEVICE void activate_inline(Activation activation, S (&values)[kCount]) {
  if (activation == Activation::kRelu) {
#pragma unroll
    for (S& x : values) x = x < 0 ? 0 : x;  // keeps NaN
  } else if (activation == Activation::kGelu) {
#pragma unroll
    for (S& x : values) x = S(0.5) * x * (1 + error_function(x * S(0.7071067811865476)));
  } else {
    // (1 + tanh(z)) / 2 is logistic(2z), so SiLU and the tanh GELU differ only in a polynomial.
    const bool silu = activation == Activation::kSilu;
    const S linear = silu ? 1 : S(1.5957691216057308);
    const S cubic = silu ? 0 : S(1.5957691216057308 * 0.044715);
#pragma unroll
    for (S& x : values) x *= logistic(x * (silu ? linear : linear + cubic * x * x));
  }
}

// In double precision these functions are too long to repeat for each element of a tile.
GD_DEVICE_OUTLINED double activate_one(Activation activation, double x) {
  double value[1] = {x};
  activate_inline(activation, value);
  return value[0];
}

template <class T, class S, int kCount>
GD_DEVICE void read_run_of(const T* from, int count, S (&values)[kCount]) {
  if (count == kCount && misalignment(from, alignof(Run<T, kCount>)) == 0) {
    const auto run = load_run<T, kCount>(from);
#pragma unroll
    for (int i = 0; i < kCount; ++i) values[i] = widen(run.at[i]);
  } else {
#pragma unroll
    for (int i = 0; i < kCount; ++i) values[i] = i < count ? widen(from[i]) : 0;
  }
}

template <class T, class S, int kCount>
GD_DEVICE void write_run_of(T* to, int count, const S (&values)[kCount]) {
  Run<T, kCount> run;
  if constexpr (sizeof(T) == 2 && kCount > 1) {
    Run<uint32_t, kCount / 2> pairs;
#pragma unroll
    for (int i = 0; i < kCount / 2; ++i) pairs.at[i] = round_pair<T>(values[2 * i], values[2 * i + 1]);
    run = same_bits<Run<T, kCount>>(pairs);
  } else {
#pragma unroll
    for (int i = 0; i < kCount; ++i) run.at[i] = static_cast<T>(values[i]);
  }
  if (count == kCount && misalignment(to, alignof(Run<T, kCount>)) == 0) {
    store_run(to, run);
  } else {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (i < count) to[i] = run.at[i];
    }
  }
}

// Calls use(pointer) with an array of C's type, which is S unless S is float.
template <class S, class Use>
GD_DEVICE void as_output_type(DType type, const void* array, Use use) {
  void* data = const_cast<void*>(array);
  if constexpr (std::is_same_v<S, float>) {
    if (type == DType::kF16) return use(static_cast<__half*>(data));
    if (type == DType::kBF16) return use(static_cast<__nv_bfloat16*>(data));
  }
  use(static_cast<S*>(data));
}

template <class S>
GD_DEVICE S value_of(const Scalar& scalar) {
  if constexpr (std::is_same_v<S, double>) return scalar.f64;
  return scalar.f32;
}

// All of the epilogue that follows alpha.
template <class S, int kCount>
GD_DEVICE void apply_epilogue(const Output& c, int64_t offset, int64_t row, int64_t column, int count,
                              S (&values)[kCount]) {
  S terms[kCount];
  if (c.beta.f64 != 0) {
    as_output_type<S>(c.type, c.data, [&](auto* data) { read_run_of(data + offset, count, terms); });
#pragma unroll
    for (int i = 0; i < kCount; ++i) values[i] += value_of<S>(c.beta) * terms[i];
  }
  if (c.bias_axis != Bias::kNone) {
    const bool by_row = c.bias_axis == Bias::kRow;
    as_output_type<S>(c.type, c.bias, [&](auto* bias) {
      read_run_of(bias + (by_row ? row : column), by_row ? 1 : count, terms);
    });
#pragma unroll
    for (int i = 0; i < kCount; ++i) values[i] += by_row ? terms[0] : terms[i];
  }
  if (c.activation == Activation::kNone) return;
  if constexpr (std::is_same_v<S, double>) {
#pragma unroll
    for (S& x : values) x = activate_one(c.activation, x);
  } else {
    activate_inline(c.activation, values);
  }
}

// Turns the first `count` sums into adjacent elements of one row of C.
// kScaled is whether the inputs may be 8-bit, and so have scales.
template <bool kScaled = false, class S, int kCount>
GD_DEVICE void store_sums(const Output& c, int64_t item, int64_t row, int64_t column, int count,
                          const S (&sums)[kCount]) {
  const int64_t offset = item * c.batch_stride + row * c.ld + column;
  if constexpr (std::is_integral_v<S>) {
    if (c.type == DType::kI32) {
      int32_t* to = static_cast<int32_t*>(c.data) + offset;
      int32_t values[kCount] = {};
      if (c.beta.f64 != 0) read_run_of(to, count, values);
#pragma unroll
      for (int i = 0; i < kCount; ++i) values[i] = c.alpha.i32 * sums[i] + c.beta.i32 * values[i];
      return write_run_of(to, count, values);
    }
  }
  using Real = std::conditional_t<std::is_integral_v<S>, float, S>;
  Real values[kCount];
#pragma unroll
  for (int i = 0; i < kCount; ++i) values[i] = value_of<Real>(c.alpha) * static_cast<Real>(sums[i]);
  if (!c.only_alpha) {
    if constexpr (kScaled || std::is_integral_v<S>) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if (c.has_row_scale) values[i] *= c.row_scale[row];
        if (c.has_column_scale && i < count) values[i] *= c.column_scale[column + i];
      }
    }
    apply_epilogue(c, offset, row, column, count, values);
  }
  as_output_type<Real>(c.type, c.data, [&](auto* data) { write_run_of(data + offset, count, values); });
}

// Stores the rows of a thread's tile, which lie `row_step` apart, as far as `rows_left` reaches.
// T is the inputs' type: a C of that type with no epilogue, the usual case, gets straight-line code.
template <class T, int kRows, int kCount>
GD_DEVICE void store_rows(const Output& c, int64_t item, int64_t row, int row_step, int rows_left,
                          int64_t column, int count, Sum<T> (&sums)[kRows][kCount]) {
  if constexpr (!std::is_integral_v<T>) {
    if (c.only_alpha && c.type == kTypeOf<T>) {
      T* to = static_cast<T*>(c.data) + item * c.batch_stride + row * c.ld + column;
#pragma unroll
      for (int i = 0; i < kRows; ++i, to += row_step * c.ld) {
#pragma unroll
        for (Sum<T>& sum : sums[i]) sum *= value_of<Sum<T>>(c.alpha);
        if (i * row_step < rows_left) write_run_of(to, count, sums[i]);
      }
      return;
    }
  }
  // The rows move up through the registers, so that the long general code is compiled once.
#pragma unroll 1
  for (int i = 0; i < kRows && i * row_step < rows_left; ++i) {
    store_sums(c, item, row + i * row_step, column, count, sums[0]);
#pragma unroll
    for (int next = 1; next < kRows; ++next) {
#pragma unroll
      for (int j = 0; j < kCount; ++j) sums[next - 1][j] = sums[next][j];
    }
  }
}

}  // namespace gd::cuda
