// Element types, and their conversion to and from double.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace gd {

// kE4M3 and kE5M2 are the OCP 8-bit floats.
enum class DType : uint8_t { kF32, kF64, kF16, kBF16, kI8, kU8, kI32, kE4M3, kE5M2 };

constexpr int size_of(DType type) {
  switch (type) {
    case DType::kF64:
      return 8;
    case DType::kF32:
    case DType::kI32:
      return 4;
    case DType::kF16:
    case DType::kBF16:
      return 2;
    default:
      return 1;
  }
}

constexpr bool is_integer(DType type) {
  return type == DType::kI8 || type == DType::kU8 || type == DType::kI32;
}

// The canonical name: f32, f64, f16, bf16, i8, u8, i32, e4m3 or e5m2.
std::string_view to_string(DType type);

// Takes any letter case and the usual aliases (fp16, half, float16).
absl::StatusOr<DType> parse_dtype(std::string_view text);

// Portable and slow: for references and test data, not for kernels. Stores round to nearest even.
double load_element(DType type, const void* array, int64_t index);
void store_element(DType type, void* array, int64_t index, double value);

}  // namespace gd
