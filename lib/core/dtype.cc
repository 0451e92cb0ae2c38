#include "core/dtype.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"

namespace gd {
namespace {

// Each type's canonical name comes before its aliases.
constexpr std::pair<std::string_view, DType> kNames[] = {
    {"f32", DType::kF32},
    {"fp32", DType::kF32},
    {"float32", DType::kF32},
    {"float", DType::kF32},
    {"single", DType::kF32},
    {"f64", DType::kF64},
    {"fp64", DType::kF64},
    {"float64", DType::kF64},
    {"double", DType::kF64},
    {"f16", DType::kF16},
    {"fp16", DType::kF16},
    {"float16", DType::kF16},
    {"half", DType::kF16},
    {"bf16", DType::kBF16},
    {"bfloat16", DType::kBF16},
    {"i8", DType::kI8},
    {"s8", DType::kI8},
    {"int8", DType::kI8},
    {"u8", DType::kU8},
    {"uint8", DType::kU8},
    {"qasymm8", DType::kU8},
    {"i32", DType::kI32},
    {"s32", DType::kI32},
    {"int32", DType::kI32},
    {"e4m3", DType::kE4M3},
    {"fp8", DType::kE4M3},
    {"f8e4m3", DType::kE4M3},
    {"float8_e4m3fn", DType::kE4M3},
    {"e5m2", DType::kE5M2},
    {"f8e5m2", DType::kE5M2},
    {"float8_e5m2", DType::kE5M2},
};

// A binary floating-point format that is narrower than float.
struct SmallFloat {
  int exponent_bits;
  int mantissa_bits;
  bool has_infinity;  // e4m3 has none: all its codes are numbers but the last, which is NaN

  uint32_t sign() const { return 1U << (exponent_bits + mantissa_bits); }
  uint32_t nan() const { return sign() - 1; }
  // The code after that of the largest finite value.
  uint32_t overflow() const { return has_infinity ? sign() - (1U << mantissa_bits) : nan(); }
  int min_exponent() const { return 2 - (1 << (exponent_bits - 1)); }

  double decode(uint32_t bits) const {
    const uint32_t code = bits & ~sign();
    double magnitude = std::numeric_limits<double>::quiet_NaN();
    if (code < overflow()) {
      // Subnormals share the first binade's spacing.
      const int binade = std::max<int>(code >> mantissa_bits, 1) - 1;
      magnitude = std::ldexp(code - (binade << mantissa_bits), binade + min_exponent() - mantissa_bits);
    } else if (has_infinity && code == overflow()) {
      magnitude = std::numeric_limits<double>::infinity();
    }
    return (bits & sign()) != 0 ? -magnitude : magnitude;
  }

  uint32_t encode(double value) const {
    if (std::isnan(value)) return nan();
    const uint32_t sign_bit = std::signbit(value) ? sign() : 0;
    if (std::isinf(value)) return sign_bit | overflow();
    const int exponent = value == 0 ? min_exponent() : std::max(std::ilogb(value), min_exponent());
    // Codes count upwards through the binades, so a mantissa that rounds up carries by itself.
    const auto steps =
        static_cast<uint32_t>(std::rint(std::ldexp(std::abs(value), mantissa_bits - exponent)));
    return sign_bit | std::min(((exponent - min_exponent()) << mantissa_bits) + steps, overflow());
  }
};

constexpr SmallFloat kHalf{5, 10, true};
constexpr SmallFloat kBrainFloat{8, 7, true};
constexpr SmallFloat kFloatE4M3{4, 3, false};
constexpr SmallFloat kFloatE5M2{5, 2, true};

template <typename T>
T load(const void* array, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const T*>(array) + index, sizeof value);
  return value;
}

template <typename T>
void store(void* array, int64_t index, T value) {
  std::memcpy(static_cast<T*>(array) + index, &value, sizeof value);
}

template <typename T>
T saturate(double value) {
  using Limits = std::numeric_limits<T>;
  return std::isnan(value) ? 0 : std::clamp<double>(std::rint(value), Limits::min(), Limits::max());
}

}  // namespace

std::string_view to_string(DType type) {
  for (const auto& [name, named] : kNames) {
    if (named == type) return name;
  }
  return "unknown";
}

absl::StatusOr<DType> parse_dtype(std::string_view text) {
  std::string word(text);
  absl::StripAsciiWhitespace(&word);
  absl::AsciiStrToLower(&word);
  for (const auto& [name, type] : kNames) {
    if (name == word) return type;
  }
  return absl::InvalidArgumentError("unknown type '" + word +
                                    "' (known: f32, f64, f16, bf16, i8, u8, i32, e4m3, e5m2)");
}

double load_element(DType type, const void* array, int64_t index) {
  switch (type) {
    case DType::kF32:
      return load<float>(array, index);
    case DType::kF64:
      return load<double>(array, index);
    case DType::kF16:
      return kHalf.decode(load<uint16_t>(array, index));
    case DType::kBF16:
      return kBrainFloat.decode(load<uint16_t>(array, index));
    case DType::kI8:
      return load<int8_t>(array, index);
    case DType::kU8:
      return load<uint8_t>(array, index);
    case DType::kI32:
      return load<int32_t>(array, index);
    case DType::kE4M3:
      return kFloatE4M3.decode(load<uint8_t>(array, index));
    case DType::kE5M2:
      return kFloatE5M2.decode(load<uint8_t>(array, index));
  }
  return std::numeric_limits<double>::quiet_NaN();
}

void store_element(DType type, void* array, int64_t index, double value) {
  switch (type) {
    case DType::kF32:
      return store<float>(array, index, value);
    case DType::kF64:
      return store<double>(array, index, value);
    case DType::kF16:
      return store<uint16_t>(array, index, kHalf.encode(value));
    case DType::kBF16:
      return store<uint16_t>(array, index, kBrainFloat.encode(value));
    case DType::kI8:
      return store(array, index, saturate<int8_t>(value));
    case DType::kU8:
      return store(array, index, saturate<uint8_t>(value));
    case DType::kI32:
      return store(array, index, saturate<int32_t>(value));
    case DType::kE4M3:
      return store<uint8_t>(array, index, kFloatE4M3.encode(value));
    case DType::kE5M2:
      return store<uint8_t>(array, index, kFloatE5M2.encode(value));
  }
}

}  // namespace gd
