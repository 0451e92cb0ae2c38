// From finished sums to C: scales, beta, bias, activation and rounding, while the block is in cache.
#pragma once

#include "backends/cpu/kernel_table.h"
#include "backends/cpu/kernels/activation.h"
#include "backends/cpu/kernels/convert.h"

namespace gd::cpu {
namespace {

template <class Sum, class Out>
class Finishing {
 public:
  static void run(const Finish& finish) {
    const Finish f = finish;  // a copy that stores to C cannot alias
    // A row's last vector may reach into the next rows, whose loads would then wait for its store. So rows
    // that close are left for another pass.
    const int64_t reach = (f.columns + kLanes - 1) / kLanes * sizeof(Outputs);
    const int64_t apart = f.rows > 1 && reach > f.c_row ? (reach + f.c_row - 1) / f.c_row : 1;
    for (int64_t first = 0; first < apart; ++first) {
      for (int64_t row = first; row < f.rows; row += apart) one_row(f, row);
    }
  }

 private:
  // The arithmetic's type: C's, or f32 if that has 16 bits.
  using T = std::conditional_t<sizeof(Out) == 2, float, Out>;
  static constexpr int kLanes = kWidth<T>;
  using Values = Vec<T, kLanes>;
  using Outputs = Vec<Stored<Out>, kLanes>;

  template <class From, bool Whole>
  static GD_INLINE Values read(const void* array, int64_t column, int lanes) {
    using V = Vec<Stored<From>, kLanes>;
    const char* from = static_cast<const char*>(array) + column * sizeof(From);
    return convert<T, From>(Whole ? load<V>(from) : FirstLanes<V>(lanes).load(from));
  }

  static GD_INLINE void one_row(const Finish& f, int64_t row) {
    auto scale = broadcast<Values>(to_scalar<T>(f.alpha));
    if (f.row_scale != nullptr) scale *= static_cast<T>(f.row_scale[row]);
    Values bias{};
    if (f.row_bias != nullptr) {
      bias = convert<T, Out>(broadcast<Outputs>(load<Stored<Out>>(f.row_bias + row * sizeof(Out))));
    }
    int64_t column = 0;
    for (; column + kLanes <= f.columns; column += kLanes) one_vector<true>(f, row, column, scale, bias);
    if (column < f.columns) one_vector<false>(f, row, column, scale, bias);
  }

  template <bool Whole>
  static GD_INLINE void one_vector(const Finish& f, int64_t row, int64_t column, Values scale, Values bias) {
    const int lanes = f.columns - column;
    char* c = f.c + row * f.c_row;
    if constexpr (std::is_same_v<T, float>) {
      if (f.column_scale != nullptr) scale *= read<float, Whole>(f.column_scale, column, lanes);
    }
    if (f.column_bias != nullptr) bias = read<Out, Whole>(f.column_bias, column, lanes);
    Values value = read<Sum, Whole>(f.sums + row * f.sums_row, column, lanes) * scale + bias;
    if (f.beta != 0) value += read<Out, Whole>(c, column, lanes) * to_scalar<T>(f.beta);
    if constexpr (std::is_floating_point_v<T>) value = activate(f.activation, value);
    c += column * sizeof(Out);
    Whole ? store(c, convert<Out, T>(value)) : FirstLanes<Outputs>(lanes).store(c, convert<Out, T>(value));
  }
};

}  // namespace
}  // namespace gd::cpu
