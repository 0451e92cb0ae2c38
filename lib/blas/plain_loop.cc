#include "blas/plain_loop.h"

#include <bit>
#include <cstring>

namespace gd::blas {
namespace {

template <typename T>
char* address(const gd_matrix& m, int64_t row, int64_t column) {
  const int64_t offset = row * m.row_stride + column * m.column_stride;
  return static_cast<char*>(const_cast<void*>(m.data)) + offset * int64_t{sizeof(T)};
}

template <typename T>
T load(const gd_matrix& m, int64_t row, int64_t column) {
  T value;
  std::memcpy(&value, address<T>(m, row, column), sizeof value);
  return value;
}

template <typename T>
void store(const gd_matrix& m, int64_t row, int64_t column, T value) {
  std::memcpy(address<T>(m, row, column), &value, sizeof value);
}

// An f16's bits are those of an f64 that is 2^1008 times smaller, but for infinity and NaN.
double widen_f16(uint64_t bits) {
  const uint64_t special = (bits & 0x7c00) == 0x7c00 ? uint64_t{0x7ff} << 52 : 0;
  return std::bit_cast<double>((bits & 0x8000) << 48 | (bits & 0x7fff) << 42 | special) * 0x1p1008;
}

double element(const gd_matrix& m, int64_t row, int64_t column) {
  switch (m.type) {
    case GD_F64:
      return load<double>(m, row, column);
    case GD_F32:
      return load<float>(m, row, column);
    case GD_BF16:
      return std::bit_cast<float>(uint32_t{load<uint16_t>(m, row, column)} << 16);
    default:
      return widen_f16(load<uint16_t>(m, row, column));
  }
}

}  // namespace

void plain_loop(double alpha, const gd_matrix& a, const gd_matrix& b, double beta, const gd_matrix& c) {
  const int64_t depth = alpha == 0 ? 0 : a.columns;
  for (int64_t i = 0; i < c.rows; ++i) {
    for (int64_t j = 0; j < c.columns; ++j) {
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k) sum += element(a, i, k) * element(b, k, j);
      const double result = (depth == 0 ? 0 : alpha * sum) + (beta == 0 ? 0 : beta * element(c, i, j));
      c.type == GD_F64 ? store<double>(c, i, j, result) : store<float>(c, i, j, result);
    }
  }
}

}  // namespace gd::blas
