// A call as the public interface receives it, and its translation into a row-major Problem.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/problem.h"
#include "dispatch/footprint.h"
#include "gemmdispatch/gemmdispatch.h"

namespace gd {

// The part of gd_options that selects a kernel. Raw: any value may be out of range.
struct Epilogue {
  enum : uint32_t { kBias = 1, kRowScale = 2, kColumnScale = 4 };

  explicit Epilogue(const gd_options& options)
      : activation(options.activation), bias_axis(options.bias_axis), precision(options.precision) {
    if (options.bias != nullptr) vectors |= kBias;
    if (options.row_scale != nullptr) vectors |= kRowScale;
    if (options.column_scale != nullptr) vectors |= kColumnScale;
  }

  int32_t activation;
  int32_t bias_axis;
  int32_t precision;
  uint32_t vectors = 0;

  friend bool operator==(const Epilogue&, const Epilogue&) = default;
};

// All that decides a call's Plan. Of the pointers in it, only whether a vector is null counts.
struct Request {
  const gd_matrix& a;
  const gd_matrix& b;
  const gd_matrix& c;
  const gd_options& options;
  bool reads_c;
};

// One view as it lies in memory.
struct Storage {
  DType type = DType::kF32;
  bool transposed = false;  // column-major
  int64_t ld = 1;
  int64_t batch_stride = 0;  // 0 if one matrix serves the whole batch
  Footprint footprint;
};

// Checks a view, whose `name` the errors give. For a row or a column, which fits both layouts,
// the strides say which is meant.
absl::StatusOr<Storage> storage_of(const gd_matrix& view, const char* name);
absl::StatusOr<DType> dtype_of(int32_t type, const char* name);

struct Geometry {
  Problem problem;
  Strides strides;
  bool swapped = false;  // C is column-major, so the Problem is its transpose: B'A'
  Footprint a;           // these three are the caller's operands, swapped or not
  Footprint b;
  Footprint c;  // if it is empty there is nothing to do, and the problem and the strides are unset
};

absl::StatusOr<Geometry> geometry_of(const Request& request);

}  // namespace gd
