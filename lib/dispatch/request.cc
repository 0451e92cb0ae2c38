#include "dispatch/request.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status.h"

namespace gd {
namespace {

// The public enums are converted by a cast.
static_assert(GD_E5M2 == static_cast<int>(DType::kE5M2));
static_assert(GD_GELU_TANH == static_cast<int>(Activation::kGeluTanh));

// More than any address space holds, and little enough that sums of offsets cannot overflow.
constexpr double kMaxSpanBytes = int64_t{1} << 57;

template <typename... Parts>
absl::Status invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

std::string shape(const gd_matrix& view) { return absl::StrCat(view.rows, "x", view.columns); }

absl::StatusOr<bool> is_column_major(const gd_matrix& v, const char* name) {
  if (v.column_stride == 1 && v.row_stride >= v.columns) return false;
  if (v.row_stride == 1 && v.column_stride >= v.rows) return true;
  // The stride along a size of 1 is never used, and array libraries leave any value there.
  const bool rows_apart = v.rows == 1 || v.row_stride >= v.columns;
  const bool columns_apart = v.columns == 1 || v.column_stride >= v.rows;
  if (rows_apart && (v.columns == 1 || v.column_stride == 1)) return false;
  if (columns_apart && (v.rows == 1 || v.row_stride == 1)) return true;
  return invalid(name, " is ", shape(v), " with a row stride of ", v.row_stride, " and a column stride of ",
                 v.column_stride, ": one must be 1, and the other (the leading dimension) at least the ",
                 "length of a stored row or column");
}

absl::Status check_shapes(const Request& request) {
  const auto& [a, b, c, options, reads_c] = request;
  if (a.columns != b.rows || a.rows != c.rows || b.columns != c.columns) {
    return invalid("the shapes do not fit: A is ", shape(a), ", B is ", shape(b), " and C is ", shape(c));
  }
  if ((a.batch != 1 && a.batch != c.batch) || (b.batch != 1 && b.batch != c.batch)) {
    return invalid("the batches of A and B must be 1 or C's, but A has ", a.batch, ", B ", b.batch, " and C ",
                   c.batch);
  }
  if (a.packing != 0 || c.packing != 0) return invalid("only B can be packed weights");
  if (b.packing != 0 && b.batch > 1 && b.batch_stride != 0)
    return invalid("packed weights are one matrix, not a batch");
  return absl::OkStatus();
}

absl::Status add_epilogue(const Epilogue& epilogue, Problem& problem) {
  if (epilogue.activation < 0 || epilogue.activation > GD_GELU_TANH) {
    return invalid(epilogue.activation, " is not a gd_activation");
  }
  if (epilogue.bias_axis < 0 || epilogue.bias_axis > GD_BIAS_PER_ROW) {
    return invalid(epilogue.bias_axis, " is not a gd_bias_axis");
  }
  if (epilogue.precision < 0 || epilogue.precision > GD_TF32) {
    return invalid(epilogue.precision, " is not a gd_precision");
  }
  problem.activation = static_cast<Activation>(epilogue.activation);
  if ((epilogue.vectors & Epilogue::kBias) != 0) {
    problem.bias = epilogue.bias_axis == GD_BIAS_PER_ROW ? Bias::kRow : Bias::kColumn;
  }
  problem.row_scale = (epilogue.vectors & Epilogue::kRowScale) != 0;
  problem.column_scale = (epilogue.vectors & Epilogue::kColumnScale) != 0;

  // A precision is a permission, so a host may give the same one for all its calls.
  const auto inputs_are = [&](DType type) { return problem.a_type == type && problem.b_type == type; };
  if (epilogue.precision == GD_TF32 && inputs_are(DType::kF32)) problem.precision = Precision::kTf32;
  if (epilogue.precision == GD_ACCUMULATE_F16 && inputs_are(DType::kF16))
    problem.precision = Precision::kAccumulateF16;
  return absl::OkStatus();
}

void transpose(Problem& problem, Strides& strides) {
  std::swap(problem.m, problem.n);
  std::swap(problem.a_type, problem.b_type);
  problem.trans_a = !std::exchange(problem.trans_b, !problem.trans_a);
  std::swap(problem.row_scale, problem.column_scale);
  if (problem.bias != Bias::kNone) problem.bias = problem.bias == Bias::kRow ? Bias::kColumn : Bias::kRow;
  std::swap(strides.lda, strides.ldb);
  std::swap(strides.batch_a, strides.batch_b);
}

}  // namespace

absl::StatusOr<DType> dtype_of(int32_t type, const char* name) {
  if (type < 0 || type > GD_E5M2) return invalid("the type of ", name, ", ", type, ", is not a gd_dtype");
  return static_cast<DType>(type);
}

absl::StatusOr<Storage> storage_of(const gd_matrix& view, const char* name) {
  Storage storage;
  GD_ASSIGN_OR_RETURN(storage.type, dtype_of(view.type, name));
  const auto [least, most] = std::minmax({view.rows, view.columns, view.batch});
  if (least < 0 || most > kMaxSize) {
    return invalid(name, " is ", shape(view), " in a batch of ", view.batch,
                   ", but sizes must be from 0 to 2^40");
  }
  if (least == 0) return storage;

  GD_ASSIGN_OR_RETURN(storage.transposed, is_column_major(view, name));
  const int64_t lines = storage.transposed ? view.columns : view.rows;
  const int64_t length = storage.transposed ? view.rows : view.columns;
  storage.ld = lines == 1 ? length : storage.transposed ? view.column_stride : view.row_stride;
  storage.batch_stride = view.batch == 1 ? 0 : view.batch_stride;
  if (storage.batch_stride < 0) return invalid("the batch stride of ", name, " is negative");

  const int element = size_of(storage.type);
  if ((1.0 * lines * storage.ld + 1.0 * view.batch * storage.batch_stride) * element > kMaxSpanBytes) {
    return invalid(name, " would span more than 2^57 bytes");
  }
  storage.footprint = Footprint(length * element, {lines, storage.ld * element},
                                {view.batch, storage.batch_stride * element});
  return storage;
}

absl::StatusOr<Geometry> geometry_of(const Request& request) {
  GD_ASSIGN_OR_RETURN(const Storage a, storage_of(request.a, "A"));
  GD_ASSIGN_OR_RETURN(const Storage b, storage_of(request.b, "B"));
  GD_ASSIGN_OR_RETURN(const Storage c, storage_of(request.c, "C"));
  GD_RETURN_IF_ERROR(check_shapes(request));
  Problem problem{.m = request.c.rows,
                  .n = request.c.columns,
                  .k = request.a.columns,
                  .batch = request.c.batch,
                  .a_type = a.type,
                  .b_type = b.type,
                  .out_type = c.type,
                  .trans_a = a.transposed,
                  .trans_b = b.transposed,
                  .reads_c = request.reads_c,
                  .packed = request.b.packing != 0};
  GD_RETURN_IF_ERROR(add_epilogue(Epilogue(request.options), problem));
  if (c.footprint.empty()) return Geometry();

  Strides strides{a.ld, b.ld, c.ld, a.batch_stride, b.batch_stride, c.batch_stride};
  if (problem.packed && (b.transposed || c.transposed)) {
    return absl::UnimplementedError("packed weights cannot be transposed, and need a row-major C");
  }
  if (c.transposed) transpose(problem, strides);
  if (problem.k > 0) problem = with_strides(problem, strides);
  GD_RETURN_IF_ERROR(validate(problem));
  if (problem.batch > 1 && (c.batch_stride == 0 || c.footprint.overlaps_itself())) {
    return invalid("with a batch stride of ", c.batch_stride, ", the matrices of C overlap each other");
  }
  if (problem.batch == 1) {
    // So that a back end sees the very strides that the tuner gave it.
    const Strides dense = dense_strides(problem);
    strides = {strides.lda, strides.ldb, strides.ldc, dense.batch_a, dense.batch_b, dense.batch_c};
  }
  return Geometry{problem, strides, c.transposed, a.footprint, b.footprint, c.footprint};
}

}  // namespace gd
