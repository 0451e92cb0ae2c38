#include "backends/cpu/product.h"

#include <utility>

namespace gd::cpu {
namespace {

Factor make_factor(DType type, bool k_contiguous, int64_t lines, int64_t k, int64_t ld, int64_t item_stride) {
  const int64_t size = size_of(type);
  // A stride that is never taken may as well be the one that suits most kernels.
  return {.type = type,
          .line_stride = k_contiguous && lines > 1 ? ld * size : size,
          .k_stride = !k_contiguous && k > 1 ? ld * size : size,
          .item_stride = item_stride * size};
}

}  // namespace

Product make_product(const Problem& p, const Strides& s) {
  const int64_t batched = p.batch > 1 ? 1 : 0;
  Product product{.m = p.m,
                  .n = p.n,
                  .k = p.k,
                  .batch = p.batch,
                  .a = make_factor(p.a_type, !p.trans_a, p.m, p.k, s.lda, batched * s.batch_a),
                  .b = make_factor(p.b_type, p.trans_b, p.n, p.k, s.ldb, batched * s.batch_b),
                  .out_type = p.out_type,
                  .c_row = s.ldc * size_of(p.out_type),
                  .c_item = batched * s.batch_c * size_of(p.out_type),
                  .packed = p.packed,
                  .has_epilogue = p.has_epilogue(),
                  .bias = p.bias,
                  .activation = p.activation,
                  .row_scale = p.row_scale,
                  .column_scale = p.column_scale};

  // A batch that shares B, and whose rows follow each other evenly, is one tall product.
  Factor& a = product.a;
  if (p.batch > 1 && s.batch_b == 0 && a.k_contiguous() && p.bias != Bias::kRow && !p.row_scale) {
    if (p.m == 1) {
      a.line_stride = a.item_stride;
      product.c_row = product.c_item;
    }
    if (a.item_stride == p.m * a.line_stride && product.c_item == p.m * product.c_row) {
      product.m *= std::exchange(product.batch, 1);
    }
  }
  return product;
}

Product swap_factors(const Product& product) {
  Product swapped = product;
  swapped.swapped = true;
  std::swap(swapped.m, swapped.n);
  std::swap(swapped.a, swapped.b);
  // A contiguous column is its own transpose.
  swapped.c_transposed = product.n > 1 || product.c_row != size_of(product.out_type);
  return swapped;
}

}  // namespace gd::cpu
