// How operands lie in memory: as the caller has them, in ARM's packed layouts, and as packed weights.
#pragma once

#include <cstdint>

#include "backends/opencl/kernels/arguments.h"
#include "backends/opencl/planning/call.h"

namespace gd::opencl {

// One input of the product. Its axes are k and x, which is M for A and N for B.
struct Layout {
  DType type = DType::kF32;
  int64_t x_size = 0;
  int64_t items = 1;     // 1 if the batch shares it
  bool along_k = false;  // its contiguous lines run along k
  View view{};
  int64_t elements = 0;  // from the first to the last

  int64_t bytes() const { return elements * size_of(type); }
};

// For a kernel that takes K in steps of `k0`. `caller_b` is the matrix, even in a problem with packed
// weights.
Layout caller_a(const Call& call, int k0);
Layout caller_b(const Call& call, int k0);
Layout packed_weights(const Call& call, int k0);

struct Blocks {
  int x0 = 1;
  int k0 = 1;
  int group = 1;  // ARM's v0 or h0
  bool interleaved = false;
  bool along_k = false;
};

// `source` in ARM's layout. Its elements must be few enough for a buffer.
Layout reshaped(const Layout& source, int64_t k, const Blocks& blocks, DType type);

}  // namespace gd::opencl
