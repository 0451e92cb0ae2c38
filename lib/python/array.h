// A strided array, whichever library owns it.
#pragma once

#include <nanobind/ndarray.h>

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "errors.h"

namespace gd::python {

inline constexpr int kMaxDimensions = 64;  // NumPy's limit

struct Device {
  int cuda_index = -1;

  static Device parse(std::string_view text);
  bool is_cpu() const { return cuda_index < 0; }
  std::string name() const { return is_cpu() ? "cpu" : "cuda:" + std::to_string(cuda_index); }
  bool operator==(const Device&) const = default;
};

int size_of(gd_dtype type);
const char* name_of(gd_dtype type);
std::string shape_text(std::span<const int64_t> shape);

// Whether gd_gemm takes the view's strides.
bool is_addressable(const gd_matrix& matrix);

struct Array {
  Array() {}  // NOLINT(modernize-use-equals-default): zeroing the dimensions would outlast a small product

  void assign(const nb::dlpack::dltensor& tensor, const char* name);
  void assign(const gd_matrix& packed);

  std::span<const int64_t> shape() const { return {sizes.data(), static_cast<size_t>(dimensions)}; }
  // The last two dimensions, or the only one as a row or a column.
  gd_matrix matrix(bool has_rows, bool has_columns) const;
  // Whether kernels can work on it in place, as a stack of matrices.
  bool is_addressable() const;
  // By their first and last bytes alone.
  bool may_overlap(const Array& other) const;

  const void* data = nullptr;
  gd_dtype type = GD_F32;
  Device device;
  uint64_t packing = 0;
  int dimensions = 0;
  std::array<int64_t, kMaxDimensions> sizes;
  std::array<int64_t, kMaxDimensions> strides;  // in elements
  nb::ndarray<nb::ro> lease;                    // holds a tensor that `__dlpack__` lent
};

}  // namespace gd::python
