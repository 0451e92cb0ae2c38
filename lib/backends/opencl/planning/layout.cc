#include "backends/opencl/planning/layout.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace gd::opencl {
namespace {

// `x_major` says that the leading dimension is the distance between values of x.
Layout unpacked(const Call& call, Layout layout, bool x_major, int64_t ld, int64_t item_stride, int k0) {
  layout.items = item_stride == 0 ? 1 : call.problem.batch;
  View& view = layout.view;
  view = {.item_stride = layout.items == 1 ? 0 : item_stride,
          .x_stride = x_major ? ld : 1,
          .k_stride = x_major ? 1 : ld,
          .k0 = k0};
  view.block_stride = k0 * view.k_stride;
  layout.elements = (layout.items - 1) * view.item_stride + (layout.x_size - 1) * view.x_stride +
                    (call.problem.k - 1) * view.k_stride + 1;
  return layout;
}

}  // namespace

Layout caller_a(const Call& call, int k0) {
  const Problem& p = call.problem;
  return unpacked(call, {.type = p.a_type, .x_size = p.m, .along_k = call.a_along_k()}, !p.trans_a,
                  call.strides.lda, call.strides.batch_a, k0);
}

Layout caller_b(const Call& call, int k0) {
  const Problem& p = call.problem;
  return unpacked(call, {.type = p.b_type, .x_size = p.n, .along_k = p.trans_b || call.b_along_k()},
                  p.trans_b, call.strides.ldb, call.strides.batch_b, k0);
}

Layout packed_weights(const Call& call, int k0) {
  const Problem& p = call.problem;
  Layout layout = reshaped({.x_size = p.n}, p.k, {.x0 = call.panel_columns()}, p.b_type);
  layout.view.k0 = k0;
  layout.view.block_stride *= k0;
  return layout;
}

Layout reshaped(const Layout& source, int64_t k, const Blocks& blocks, DType type) {
  const int64_t x_blocks = ceil_div(source.x_size, blocks.x0);
  // A larger group would only add slots that nothing fills.
  const int64_t group = std::min<int64_t>(blocks.group, x_blocks);
  const int64_t block = int64_t{blocks.x0} * blocks.k0;
  const int64_t line = blocks.along_k ? blocks.k0 : blocks.x0;
  const int64_t line_stride = blocks.interleaved ? line * group : line;
  const int64_t row = ceil_div(k, blocks.k0) * group * block;
  const int64_t item = ceil_div(x_blocks, group) * row;
  return {.type = type,
          .x_size = source.x_size,
          .items = source.items,
          .along_k = blocks.along_k,
          .view = {.item_stride = source.items == 1 ? 0 : item,
                   .x_stride = blocks.along_k ? line_stride : 1,
                   .k_stride = blocks.along_k ? 1 : line_stride,
                   .block_stride = group * block,
                   .slot_stride = blocks.interleaved ? line : block,
                   .group_stride = row,
                   .x0 = blocks.x0,
                   .k0 = blocks.k0,
                   .group = static_cast<int32_t>(group),
                   .packed = 1},
          .elements = source.items * item};
}

}  // namespace gd::opencl
