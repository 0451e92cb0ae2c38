// All that planning knows: the device's limits, and the call. Nothing in this folder needs a driver.
#pragma once

#include <array>
#include <cstdint>

#include "absl/status/status.h"
#include "core/problem.h"

namespace gd::opencl {

struct Hardware {
  bool cpu = false;
  bool doubles = false;
  int compute_units = 1;
  int megahertz = 1000;
  int vector_bytes = 16;    // CPU: the width of a register
  bool real_local = false;  // local memory is on the chip, and worth copying to
  int64_t local_bytes = 0;
  int64_t max_group = 1;  // work-items in a work-group
  std::array<int64_t, 3> max_group_sides = {1, 1, 1};
  int64_t max_buffer_bytes = 0;
  int64_t image_width = 0;  // 0 without images
  int64_t image_height = 0;
  bool half_images = false;

  // Rough figures, which only steer the first guesses and the cost model.
  int vector_registers() const { return vector_bytes == 32 ? 16 : 32; }
  // GPU: how many work-items keep it busy.
  int64_t busy_items() const { return int64_t{compute_units} * (real_local ? 512 : 256); }
};

struct Call {
  const Hardware& hardware;
  const Problem& problem;
  const Strides& strides;

  DType sum_type() const { return gd::sum_type(problem); }
  // CPU: the accumulators in one register.
  int lanes() const { return hardware.vector_bytes / size_of(sum_type()); }

  // Whether consecutive values of k are neighbours in memory. For a dense vector they are in either layout.
  bool a_along_k() const { return !problem.trans_a || (problem.m == 1 && strides.lda == 1); }
  bool b_along_k() const {
    return !problem.packed && (problem.trans_b || (problem.n == 1 && strides.ldb == 1));
  }
  // Packed weights are panels of this many columns, each row of a panel being contiguous. That is ARM's
  // interleaved, untransposed layout for every n0 that divides it, so one copy serves any M and many tiles.
  int panel_columns() const;

  // Unimplemented, with the reason, if no config can run the problem.
  absl::Status check() const;
};

}  // namespace gd::opencl
