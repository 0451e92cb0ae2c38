#include "backends/cuda/call.h"

namespace gd::cuda {
namespace {

// A batch that shares B is one taller product, if its rows of A and of C are evenly spaced.
void fold_batch_into_rows(Problem& p, Strides& s) {
  if (p.batch == 1 || s.batch_b != 0 || p.trans_a || p.bias == Bias::kRow || p.row_scale) return;
  const int64_t lda = p.m == 1 ? s.batch_a : s.lda;
  const int64_t ldc = p.m == 1 ? s.batch_c : s.ldc;
  if (lda < p.k || ldc < p.n || s.batch_a != p.m * lda || s.batch_c != p.m * ldc) return;
  s.lda = lda;
  s.ldc = ldc;
  p.m *= p.batch;
  p.batch = 1;
}

Scalar make_scalar(double value, DType out) {
  return {value, static_cast<float>(value),
          out == DType::kI32 ? static_cast<uint32_t>(static_cast<int64_t>(value)) : 0};
}

}  // namespace

Call::Call(const Problem& given, const Strides& given_strides) : problem(given), strides(given_strides) {
  fold_batch_into_rows(problem, strides);
  if (problem.batch == 1) strides.batch_a = strides.batch_b = strides.batch_c = 0;
  align_a = stride_alignment(problem.a_type, strides.lda, strides.batch_a);
  align_b = stride_alignment(problem.b_type, strides.ldb, strides.batch_b);
  align_c = stride_alignment(problem.out_type, strides.ldc, strides.batch_c);
}

bool has_own_kernels(const Call& call) {
  return call.problem.k > 0 && (call.input_size() > 1 || call.problem.a_type == DType::kI8);
}

Product make_product(const Call& call) {
  const Problem& p = call.problem;
  const Strides& s = call.strides;
  const int size = call.input_size();
  return {
      .a = {nullptr, p.m, s.lda * size, s.batch_a * size, !p.trans_a, call.align_a},
      .b = {nullptr, p.n, s.ldb * size, s.batch_b * size, p.trans_b, call.align_b},
      .c = {.ld = s.ldc,
            .batch_stride = s.batch_c,
            .type = p.out_type,
            .bias_axis = p.bias,
            .activation = p.activation,
            .has_row_scale = p.row_scale,
            .has_column_scale = p.column_scale,
            .only_alpha = !p.has_epilogue()},
      .k = p.k,
      .batch = p.batch,
      .c_in_whole_chunks = call.align_c == kFullAlignment && p.n * size_of(p.out_type) % kFullAlignment == 0};
}

void bind(const Operands& operands, Output& c) {
  c.data = operands.c;
  c.alpha = make_scalar(operands.alpha, c.type);
  c.beta = make_scalar(operands.beta, c.type);
  c.bias = c.bias_axis == Bias::kNone ? nullptr : operands.bias;
  c.row_scale = operands.row_scale;
  c.column_scale = operands.column_scale;
  c.only_alpha = c.only_alpha && operands.beta == 0;
}

void bind(const Operands& operands, Product& product) {
  product.a.data = static_cast<const char*>(operands.a);
  product.b.data = static_cast<const char*>(operands.b);
  bind(operands, product.c);
}

}  // namespace gd::cuda
