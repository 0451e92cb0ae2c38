// The rules of a Problem, and how it relates to strides. Its text form is in problem_text.cc.
#include "core/problem.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "core/status.h"

namespace gd {
namespace {

// One operand as it lies in memory.
struct Stored {
  int64_t rows;
  int64_t columns;
  DType type;

  int64_t dense_ld() const { return std::max<int64_t>(columns, 1); }
  double bytes() const { return 1.0 * rows * columns * size_of(type); }
  int alignment(int64_t stride) const { return stride_alignment(type, stride); }
  int64_t tightest_ld(int align) const {
    for (int64_t ld = dense_ld(); ld < dense_ld() + kMaxAlignment; ++ld) {
      if (alignment(ld) == align) return ld;
    }
    return dense_ld();
  }
  uint8_t align_field(int64_t ld, int64_t batch_stride) const {
    const int align = stride_alignment(type, ld, batch_stride);
    return align == alignment(dense_ld()) ? 0 : align;
  }
};

Stored stored_a(const Problem& p) {
  return p.trans_a ? Stored{p.k, p.m, p.a_type} : Stored{p.m, p.k, p.a_type};
}
Stored stored_b(const Problem& p) {
  return p.trans_b ? Stored{p.n, p.k, p.b_type} : Stored{p.k, p.n, p.b_type};
}
Stored stored_c(const Problem& p) { return {p.m, p.n, p.out_type}; }

absl::Status validate_size(const char* name, int64_t size, int64_t least) {
  if (size >= least && size <= kMaxSize) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(name, " is ", size, ", but must be from ", least, " to 2^40"));
}

absl::Status validate_operand(const char* name, const Stored& operand, int64_t batch, int align) {
  if (1.0 * operand.rows * operand.columns * batch > kMaxElements) {
    return absl::InvalidArgumentError(absl::StrCat(name, " would hold more than 2^48 elements"));
  }
  if (align != 0 && operand.alignment(operand.tightest_ld(align)) != align) {
    return absl::InvalidArgumentError(
        absl::StrCat("the alignment of ", name, " must be a power of two from its element's size to 16"));
  }
  return absl::OkStatus();
}

// Null if the types and the words that depend on them mean something.
const char* type_fault(const Problem& p) {
  if (p.a_type == DType::kI32 || p.b_type == DType::kI32) return "i32 is an output type only";
  if (is_integer(p.a_type) != is_integer(p.b_type)) return "A and B must both be integers or both be floats";
  if (p.out_type == DType::kI8 || p.out_type == DType::kU8) return "an integer output must be i32";
  if (p.out_type == DType::kI32 && !is_integer(p.a_type)) return "an i32 output needs integer inputs";
  if (p.out_type == DType::kI32 && p.has_epilogue())
    return "an i32 output takes no bias, scale or activation";
  if ((p.row_scale || p.column_scale) && (size_of(p.a_type) != 1 || size_of(p.b_type) != 1)) {
    return "scales need 8-bit inputs";
  }
  if (p.precision == Precision::kTf32 && p.a_type != DType::kF32) return "tf32 needs f32 inputs";
  if (p.precision == Precision::kAccumulateF16 && p.a_type != DType::kF16) return "acc=f16 needs f16 inputs";
  return nullptr;
}

}  // namespace

double Problem::bytes() const {
  return stored_a(*this).bytes() * (broadcast_a ? 1 : batch) +
         stored_b(*this).bytes() * (broadcast_b ? 1 : batch) +
         stored_c(*this).bytes() * batch * (reads_c ? 2 : 1);
}

DType sum_type(const Problem& p) {
  if (is_integer(p.a_type)) return DType::kI32;
  const bool wide = p.a_type == DType::kF64 || p.b_type == DType::kF64 || p.out_type == DType::kF64;
  return wide ? DType::kF64 : DType::kF32;
}

Problem make_problem(int64_t m, int64_t n, int64_t k, int64_t batch, DType type) {
  Problem problem{m, n, k, batch, type, type, type};
  if (type == DType::kU8) problem.b_type = DType::kI8;
  if (size_of(type) == 1) problem.out_type = is_integer(type) ? DType::kI32 : DType::kBF16;
  return problem;
}

absl::Status validate(const Problem& p) {
  GD_RETURN_IF_ERROR(validate_size("M", p.m, 1));
  GD_RETURN_IF_ERROR(validate_size("N", p.n, 1));
  GD_RETURN_IF_ERROR(validate_size("K", p.k, 0));
  GD_RETURN_IF_ERROR(validate_size("the batch", p.batch, 1));
  GD_RETURN_IF_ERROR(validate_operand("A", stored_a(p), p.broadcast_a ? 1 : p.batch, p.align_a));
  GD_RETURN_IF_ERROR(validate_operand("B", stored_b(p), p.broadcast_b ? 1 : p.batch, p.align_b));
  GD_RETURN_IF_ERROR(validate_operand("C", stored_c(p), p.batch, p.align_c));
  const char* fault = type_fault(p);
  return fault == nullptr ? absl::OkStatus() : absl::InvalidArgumentError(fault);
}

int stride_alignment(DType type, int64_t ld, int64_t batch_stride) {
  return 1 << std::countr_zero(static_cast<uint64_t>(ld | batch_stride) * size_of(type) | kMaxAlignment);
}

Strides dense_strides(const Problem& p) {
  const Stored a = stored_a(p), b = stored_b(p), c = stored_c(p);
  Strides strides{a.tightest_ld(p.align_a), b.tightest_ld(p.align_b), c.tightest_ld(p.align_c)};
  // An empty operand keeps a stride, as 0 would read as broadcasting.
  strides.batch_a = p.broadcast_a ? 0 : std::max<int64_t>(a.rows, 1) * strides.lda;
  strides.batch_b = p.broadcast_b ? 0 : std::max<int64_t>(b.rows, 1) * strides.ldb;
  strides.batch_c = c.rows * strides.ldc;
  return strides;
}

Problem with_strides(Problem p, const Strides& strides) {
  const bool batched = p.batch > 1;
  p.broadcast_a = batched && strides.batch_a == 0;
  p.broadcast_b = batched && strides.batch_b == 0;
  p.align_a = stored_a(p).align_field(strides.lda, batched ? strides.batch_a : 0);
  p.align_b = p.packed ? 0 : stored_b(p).align_field(strides.ldb, batched ? strides.batch_b : 0);
  p.align_c = stored_c(p).align_field(strides.ldc, batched ? strides.batch_c : 0);
  return p;
}

}  // namespace gd
