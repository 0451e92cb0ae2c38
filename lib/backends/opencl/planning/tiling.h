// A Config as this back end reads it, and the space that configs are drawn from.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/opencl/planning/call.h"
#include "core/config.h"

namespace gd::opencl {

enum class Method : uint8_t { kNative, kReshapedOnlyRhs, kReshaped, kSplitK, kFewRows, kLocalTiled, kScale };

// docs/opencl.md describes each parameter. Those that a strategy lacks keep these values.
struct Tiling {
  Method method = Method::kNative;
  int m0 = 1;
  int n0 = 1;
  int k0 = 1;
  int v0 = 1;
  int h0 = 1;
  int interleave_lhs = 0;
  int interleave_rhs = 0;
  int transpose_rhs = 0;
  int export_to_cl_image_rhs = 0;
  int splits = 1;
  int wg_m = 1;
  int wg_n = 1;
  int wg_k = 1;
  int wg_batch = 1;
  int rows_first = 0;

  bool reshapes_a() const { return method == Method::kReshaped; }
  bool reshapes_b(const Call& call) const {
    return !call.problem.packed && (method == Method::kReshapedOnlyRhs || method == Method::kReshaped);
  }
};

// The strategies that can run the call.
std::vector<Method> methods_for(const Call& call);

// Refuses a config that the call or the device rules out. ARM's configs name no work-group, and get ours.
absl::StatusOr<Tiling> read_tiling(const Call& call, const Config& config);
Config to_config(const Call& call, const Tiling& tiling);

// Sets the work-group's shape and order to suit the tile, for the strategies that leave them free.
void choose_work_group(const Call& call, Tiling& tiling);

// The values worth trying on this device. `read_tiling` takes more.
Strategy space_of(const Call& call, Method method);

// The widest OpenCL vector, of at most `most` elements, that divides `length`.
int vector_width(int length, int most = 16);

}  // namespace gd::opencl
