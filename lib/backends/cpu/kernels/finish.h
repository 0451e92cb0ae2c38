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
    const bool reads_c = f.beta != 0 || f.sums == f.c;
    const int64_t apart = reads_c && f.rows > 1 && reach > f.c_row ? (reach + f.c_row - 1) / f.c_row : 1;
    for (int64_t first = 0; first < apart; ++first) {
      if (f.beta != 0 || f.column_scale != nullptr || f.activation != Activation::kNone) {
        rows<Extras::kAny>(f, first, apart);
      } else if (f.column_bias != nullptr) {
        rows<Extras::kBias>(f, first, apart);
      } else {
        rows<Extras::kNone>(f, first, apart);
      }
    }
  }

 private:
  // The arithmetic's type: C's, or f32 if that has 16 bits.
  using T = std::conditional_t<sizeof(Out) == 2, float, Out>;
  static constexpr int kLanes = kWidth<T>;
  using Values = Vec<T, kLanes>;
  using Outputs = Vec<Stored<Out>, kLanes>;

  // What each vector may need beside its row's scale and bias. With a short K, even the tests would show.
  enum class Extras : uint8_t { kNone, kBias, kAny };

  template <class From, bool Whole>
  static GD_INLINE Values read(const void* array, int64_t column, int lanes) {
    using V = Vec<Stored<From>, kLanes>;
    const char* from = static_cast<const char*>(array) + column * sizeof(From);
    return convert<T, From>(Whole ? load<V>(from) : FirstLanes<V>(lanes).load(from));
  }

  template <Extras E>
  static GD_INLINE void rows(const Finish& f, int64_t first, int64_t apart) {
    const auto alpha = broadcast<Values>(to_scalar<T>(f.alpha));
    const int64_t whole = f.columns & -kLanes;
    const char* sums = f.sums + first * f.sums_row;
    char* c = f.c + first * f.c_row;
    for (int64_t row = first; row < f.rows; row += apart, sums += apart * f.sums_row, c += apart * f.c_row) {
      Values scale = alpha, bias{};
      if (f.row_scale != nullptr) [[unlikely]]
        scale *= static_cast<T>(f.row_scale[row]);
      if (f.row_bias != nullptr) [[unlikely]]
        bias = convert<T, Out>(broadcast<Outputs>(load<Stored<Out>>(f.row_bias + row * sizeof(Out))));
      for (int64_t column = 0; column < whole; column += kLanes)
        one_vector<E, true>(f, sums, c, column, scale, bias);
      if (whole < f.columns) one_vector<E, false>(f, sums, c, whole, scale, bias);
    }
  }

  template <Extras E, bool Whole>
  static GD_INLINE void one_vector(const Finish& f, const char* sums, char* c, int64_t column, Values scale,
                                   Values bias) {
    const int lanes = f.columns - column;
    if constexpr (E == Extras::kAny && std::is_same_v<T, float>) {
      if (f.column_scale != nullptr) scale *= read<float, Whole>(f.column_scale, column, lanes);
    }
    if (E == Extras::kBias || (E == Extras::kAny && f.column_bias != nullptr)) {
      bias = read<Out, Whole>(f.column_bias, column, lanes);
    }
    Values value = read<Sum, Whole>(sums, column, lanes) * scale + bias;
    if constexpr (E == Extras::kAny) {
      if (f.beta != 0) value += read<Out, Whole>(c, column, lanes) * to_scalar<T>(f.beta);
      if constexpr (std::is_floating_point_v<T>) value = activate(f.activation, value);
    }
    c += column * sizeof(Out);
    Whole ? store(c, convert<Out, T>(value)) : FirstLanes<Outputs>(lanes).store(c, convert<Out, T>(value));
  }
};

}  // namespace
}  // namespace gd::cpu
