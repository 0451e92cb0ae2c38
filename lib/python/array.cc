#include "array.h"

#include <algorithm>
#include <charconv>
#include <utility>

namespace gd::python {
namespace {

using Code = nb::dlpack::dtype_code;

struct TypeInfo {
  const char* name;
  Code code;
  int bits;
};

// In the order of gd_dtype.
constexpr TypeInfo kTypes[] = {{"float32", Code::Float, 32},
                               {"float64", Code::Float, 64},
                               {"float16", Code::Float, 16},
                               {"bfloat16", Code::Bfloat, 16},
                               {"int8", Code::Int, 8},
                               {"uint8", Code::UInt, 8},
                               {"int32", Code::Int, 32},
                               {"float8_e4m3fn", Code::Float8_E4M3FN, 8},
                               {"float8_e5m2", Code::Float8_E5M2, 8}};

// The addresses of the first byte and of the one past the last.
std::pair<intptr_t, intptr_t> extent(const Array& array) {
  const int element = size_of(array.type);
  auto first = reinterpret_cast<intptr_t>(array.data);
  intptr_t end = first + element;
  for (int i = 0; i < array.dimensions; ++i) {
    if (array.sizes[i] == 0) return {0, 0};
    (array.strides[i] < 0 ? first : end) += (array.sizes[i] - 1) * array.strides[i] * element;
  }
  return {first, end};
}

}  // namespace

Device Device::parse(std::string_view text) {
  if (text == "cpu") return {};
  Device device{0};
  if (text == "cuda") return device;
  if (constexpr std::string_view kPrefix = "cuda:"; text.starts_with(kPrefix)) {
    const auto [end, error] = std::from_chars(text.begin() + kPrefix.size(), text.end(), device.cuda_index);
    if (error == std::errc() && end == text.end() && !device.is_cpu()) return device;
  }
  invalid("the device is '" + std::string(text) + "', not 'cpu', 'cuda' or 'cuda:N'");
}

int size_of(gd_dtype type) { return kTypes[type].bits / 8; }

const char* name_of(gd_dtype type) { return kTypes[type].name; }

std::string shape_text(std::span<const int64_t> shape) {
  std::string text;
  for (const int64_t size : shape) text.append(text.empty() ? "" : ", ").append(std::to_string(size));
  return "(" + text + (shape.size() == 1 ? ",)" : ")");
}

bool is_addressable(const gd_matrix& m) {
  const auto in_lines = [](int64_t lines, int64_t pitch, int64_t length, int64_t step) {
    return (length == 1 || step == 1) && (lines == 1 || pitch >= length);
  };
  return in_lines(m.rows, m.row_stride, m.columns, m.column_stride) ||
         in_lines(m.columns, m.column_stride, m.rows, m.row_stride);
}

void Array::assign(const nb::dlpack::dltensor& tensor, const char* name) {
  const auto* info = std::find_if(std::begin(kTypes), std::end(kTypes), [&](const TypeInfo& each) {
    return tensor.dtype ==
           nb::dlpack::dtype{static_cast<uint8_t>(each.code), static_cast<uint8_t>(each.bits), 1};
  });
  if (info == std::end(kTypes)) throw Unsupported(std::string("no kernel takes the element type of ") + name);
  const bool on_cuda = tensor.device.device_type == nb::device::cuda::value;
  if (!on_cuda && tensor.device.device_type != nb::device::cpu::value) {
    throw Unsupported(std::string(name) + " is on neither the CPU nor a CUDA device");
  }
  if (tensor.ndim > kMaxDimensions) invalid(std::string(name) + " has more than 64 dimensions");

  data = static_cast<const char*>(tensor.data) + tensor.byte_offset;
  type = static_cast<gd_dtype>(info - kTypes);
  device = {on_cuda ? tensor.device.device_id : -1};
  dimensions = tensor.ndim;
  std::copy_n(tensor.shape, dimensions, sizes.begin());
  std::copy_n(tensor.strides, dimensions, strides.begin());
}

void Array::assign(const gd_matrix& packed) {
  data = packed.data;
  type = static_cast<gd_dtype>(packed.type);
  packing = packed.packing;
  dimensions = 2;
  sizes[0] = packed.rows;
  sizes[1] = packed.columns;
  strides[0] = packed.row_stride;
  strides[1] = packed.column_stride;
}

gd_matrix Array::matrix(bool has_rows, bool has_columns) const {
  const int column = dimensions - 1;
  const int row = column - (has_columns ? 1 : 0);
  gd_matrix view = gd_row_major(data, type, has_rows ? sizes[row] : 1, has_columns ? sizes[column] : 1);
  view.packing = packing;
  // Libraries leave any stride beside a size of 1. Keeping ours makes equal problems look equal.
  if (view.columns > 1) view.column_stride = strides[column];
  if (view.rows > 1) view.row_stride = strides[row];
  return view;
}

bool Array::is_addressable() const {
  if (std::count(sizes.begin(), sizes.begin() + dimensions, 0) > 0) return true;
  for (int i = 0; i < dimensions; ++i) {
    if (sizes[i] > 1 && strides[i] < 0) return false;
  }
  return reinterpret_cast<uintptr_t>(data) % size_of(type) == 0 &&
         python::is_addressable(matrix(dimensions > 1, dimensions > 0));
}

bool Array::may_overlap(const Array& other) const {
  const auto [first, end] = extent(*this);
  const auto [other_first, other_end] = extent(other);
  return first < other_end && other_first < end;
}

}  // namespace gd::python
