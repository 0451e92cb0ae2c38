#pragma once

#include <cstdint>

#include "backends/cuda/kernels/arguments.h"
#include "core/backend.h"

namespace gd::cuda {

// The widest access that a thread can make, and what the tensor cores' fast paths need of every row.
inline constexpr int kFullAlignment = kMaxAlignment;

// All that a plan may assume about its operands.
struct Call {
  // It assumes that each pointer is as well aligned as the operand's strides.
  Call(const Problem& given, const Strides& given_strides);

  Problem problem;
  Strides strides;  // the batch strides are 0 in a batch of one
  // In bytes, of every row's start, up to kFullAlignment.
  int align_a;
  int align_b;
  int align_c;
  bool vectors_aligned = true;  // the bias and the scales, to kFullAlignment

  int input_size() const { return size_of(problem.a_type); }
  bool inputs_aligned() const { return align_a == kFullAlignment && align_b == kFullAlignment; }
};

// Whether our own kernels take the call's types.
bool has_own_kernels(const Call& call);

// A call in the kernels' terms. Pointers, alpha and beta are filled in by `bind`, for each run.
Product make_product(const Call& call);
void bind(const Operands& operands, Output& c);
void bind(const Operands& operands, Product& product);

}  // namespace gd::cuda
