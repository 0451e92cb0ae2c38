// A Problem's enumerations, apart from the rest so that kernels can include them without Abseil.
#pragma once

#include <cstdint>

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

// kColumn is one value for each column of C, as in a linear layer. A bias has C's type.
enum class Bias : uint8_t { kNone, kColumn, kRow };
enum class Activation : uint8_t { kNone, kRelu, kSilu, kGelu, kGeluTanh };
// Looser arithmetic that the caller admits. A back end may always use the exact one.
enum class Precision : uint8_t { kExact, kAccumulateF16, kTf32 };

}  // namespace gd
