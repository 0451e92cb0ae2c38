// The names of element types, and their conversion to and from double.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/kinds.h"

namespace gd {

// The canonical name: f32, f64, f16, bf16, i8, u8, i32, e4m3 or e5m2.
std::string_view to_string(DType type);

// Takes any letter case and the usual aliases (fp16, half, float16).
absl::StatusOr<DType> parse_dtype(std::string_view text);

// Portable and slow: for references and test data, not for kernels. Stores round to nearest even.
double load_element(DType type, const void* array, int64_t index);
void store_element(DType type, void* array, int64_t index, double value);

}  // namespace gd
