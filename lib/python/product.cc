#include "product.h"

#include <algorithm>
#include <optional>
#include <tuple>

namespace gd::python {
namespace {

// Under this many multiply-adds a product takes about a microsecond, and a thread that let go of the GIL
// might wait milliseconds to have it back.
constexpr double kLeastWorkWithoutGil = 1 << 15;

bool is_16_bit(gd_dtype type) { return type == GD_F16 || type == GD_BF16; }

// NumPy's promotion, for the pairs that kernels may take unconverted.
gd_dtype result_type(gd_dtype a, gd_dtype b) {
  if (a == b && (a == GD_F32 || a == GD_F64 || is_16_bit(a))) return a;
  if ((a == GD_F32 && is_16_bit(b)) || (is_16_bit(a) && b == GD_F32)) return GD_F32;
  throw Unsupported(std::string("a product of ") + name_of(a) + " and " + name_of(b) +
                    " needs `dtype` or `out`");
}

// The C interface calls the other mixtures invalid, but NumPy gives them a meaning by converting.
void check_types(gd_dtype a, gd_dtype b, gd_dtype c) {
  const auto is_byte = [](gd_dtype type) { return type == GD_I8 || type == GD_U8; };
  const auto is_float = [&](gd_dtype type) { return !is_byte(type) && type != GD_I32; };
  if (is_float(a) ? is_float(b) && is_float(c) : is_byte(a) && is_byte(b) && !is_byte(c)) return;
  throw Unsupported(std::string("no kernel makes ") + name_of(c) + " from " + name_of(a) + " and " +
                    name_of(b));
}

int batch_dimensions(const Array& array) { return std::max(array.dimensions - 2, 0); }

// The size and stride along dimension `i` of a batch of `count` dimensions, aligned at their ends.
std::pair<int64_t, int64_t> along(const Array& array, int i, int count) {
  i -= count - batch_dimensions(array);
  if (i < 0 || array.sizes[i] == 1) return {1, 0};
  return {array.sizes[i], array.strides[i]};
}

bool same_layout(const gd_matrix& x, const gd_matrix& y) {
  const auto fields = [](const gd_matrix& m) {
    return std::tie(m.type, m.rows, m.columns, m.row_stride, m.column_stride, m.batch, m.batch_stride,
                    m.packing);
  };
  return fields(x) == fields(y);
}

}  // namespace

void admit(const Library& library, const Arguments& given) {
  if (library.is_watching({given.a, given.b, given.out, given.bias, given.row_scale, given.column_scale})) {
    throw Error(
        "matmul gives no gradients and cannot be traced: call it under torch.no_grad() and outside any "
        "transform, or use gemmdispatch.torch.linear");
  }
  if (!given.out.is_none()) library.will_overwrite(given.out);
}

Product::Product(Library& library, const Arguments& arguments) : library_(library), arguments_(arguments) {
  read_inputs();
  prepare_result();

  const gd_matrix& c = views_[2];
  options_.activation = arguments.activation;
  options_.precision = arguments.precision;
  options_.bias = read_vector(arguments.bias, "bias", c.columns, c_.type, bias_);
  options_.row_scale =
      static_cast<const float*>(read_vector(arguments.row_scale, "row_scale", c.rows, GD_F32, row_scale_));
  options_.column_scale = static_cast<const float*>(
      read_vector(arguments.column_scale, "column_scale", c.columns, GD_F32, column_scale_));
  flatten_batch();

  if (arguments.context != nullptr && arguments.context->device != a_.device) {
    invalid("the context is for " + arguments.context->device.name() + ", but a is on " + a_.device.name());
  }
  context_ = arguments.context != nullptr ? arguments.context->handle.get() : library.context(a_.device);
  if (!a_.device.is_cpu()) {
    options_.stream = library.stream(a_.device);
    if (a_.type == GD_F32 && library.allows_tf32()) options_.precision = GD_TF32;
  }
}

void Product::read_inputs() {
  library_.read(arguments_.a, "a", false, a_);
  if (!arguments_.b.type().is(arguments_.a.type()) && nb::isinstance<Weights>(arguments_.b)) {
    b_.assign(nb::cast<const Weights&>(arguments_.b).handle.matrix());
  } else {
    library_.read(arguments_.b, "b", false, b_);
    if (arguments_.is_layer && (b_.dimensions != 2 || b_.type != a_.type)) {
      invalid("a layer's weight is a matrix of its input's type");
    }
    if (arguments_.transpose_b) {
      std::swap(b_.sizes[0], b_.sizes[1]);
      std::swap(b_.strides[0], b_.strides[1]);
    }
  }
  if (a_.dimensions == 0 || b_.dimensions == 0) invalid("an operand is a scalar, not a vector or a matrix");
  views_[0] = a_.matrix(a_.dimensions > 1, true);
  views_[1] = b_.matrix(true, b_.dimensions > 1);
}

void Product::prepare_result() {
  const auto mismatch = [&](const char* what) {
    invalid("a is " + shape_text(a_.shape()) + " and b is " + shape_text(b_.shape()) + ": " + what);
  };
  if (views_[0].columns != views_[1].rows) mismatch("their inner sizes differ");

  std::array<int64_t, kMaxDimensions> sizes;
  int count = std::max(batch_dimensions(a_), batch_dimensions(b_));
  for (int i = 0; i < count; ++i) {
    const int64_t of_a = along(a_, i, count).first, of_b = along(b_, i, count).first;
    if (of_a != of_b && of_a != 1 && of_b != 1) mismatch("their batches do not broadcast");
    sizes[i] = of_a == 1 ? of_b : of_a;
  }
  if (a_.dimensions > 1) sizes[count++] = views_[0].rows;
  if (b_.dimensions > 1) sizes[count++] = views_[1].columns;
  const std::span<const int64_t> shape(sizes.data(), count);

  std::optional<gd_dtype> type;
  if (!arguments_.dtype.is_none()) type = library_.type_of(arguments_.dtype);
  if (arguments_.out.is_none()) {
    if (arguments_.beta != 0) invalid("beta scales `out`, which is not given");
    result_ = library_.allocate(a_.device, shape, type ? *type : result_type(a_.type, b_.type), c_);
  } else {
    result_ = nb::borrow(arguments_.out);
    library_.read(result_, "out", true, c_);
  }
  if (!std::equal(shape.begin(), shape.end(), c_.shape().begin(), c_.shape().end())) {
    invalid("out is " + shape_text(c_.shape()) + ", but the product is " + shape_text(shape));
  }
  if (type && *type != c_.type) throw Unsupported("the type of out is not `dtype`");
  check_types(a_.type, b_.type, c_.type);
  check_operand(a_, "a");
  check_operand(b_, "b");
  check_operand(c_, "out");
  views_[2] = c_.matrix(a_.dimensions > 1, b_.dimensions > 1);
}

const void* Product::read_vector(nb::handle object, const char* name, int64_t length, gd_dtype type,
                                 Array& vector) {
  if (object.is_none()) return nullptr;
  library_.read(object, name, false, vector);
  if (vector.dimensions != 1 || vector.sizes[0] != length) {
    invalid(std::string(name) + " is " + shape_text(vector.shape()) + ", not " + shape_text({&length, 1}));
  }
  check_operand(vector, name);
  if (vector.type != type || (length > 1 && vector.strides[0] != 1)) {
    throw Unsupported(std::string(name) + " is not a contiguous vector of " + name_of(type));
  }
  return vector.data;
}

void Product::check_operand(const Array& operand, const char* name) const {
  if (operand.device != a_.device) {
    invalid("a is on " + a_.device.name() + ", but " + name + " is on " + operand.device.name());
  }
  if (operand.packing != 0) return;
  if (!operand.is_addressable()) {
    throw Unsupported(std::string(name) +
                      " has neither contiguous rows nor contiguous columns, or a negative stride");
  }
  if (!arguments_.out.is_none() && &operand != &c_ && operand.may_overlap(c_)) {
    throw Unsupported(std::string("out may overlap ") + name);
  }
}

void Product::flatten_batch() {
  const int count = std::max(batch_dimensions(a_), batch_dimensions(b_));
  for (int i = count - 1; i >= 0; --i) {
    const Axis axis{c_.sizes[i], {along(a_, i, count).second, along(b_, i, count).second, c_.strides[i]}};
    if (axis.size == 1 || fold_into_rows(axis)) continue;
    const auto continues = [&](const Axis& inner) {
      return std::equal(axis.strides.begin(), axis.strides.end(), inner.strides.begin(),
                        [&](int64_t outer, int64_t stride) { return outer == stride * inner.size; });
    };
    if (!loops_.empty() && continues(loops_.back())) {
      loops_.back().size *= axis.size;
    } else {
      loops_.push_back(axis);
    }
  }
  if (loops_.empty()) return;

  const auto longest = std::max_element(loops_.begin(), loops_.end(),
                                        [](const Axis& x, const Axis& y) { return x.size < y.size; });
  for (int i = 0; i < 3; ++i) {
    views_[i].batch = longest->size;
    views_[i].batch_stride = longest->strides[i];
  }
  loops_.erase(longest);
}

// Matrices that share a B and follow each other evenly are one taller matrix.
bool Product::fold_into_rows(const Axis& axis) {
  if (axis.strides[1] != 0 || options_.row_scale != nullptr) return false;
  std::array<gd_matrix, 3> folded = views_;
  for (const int i : {0, 2}) {
    gd_matrix& view = folded[i];
    if (view.rows == 1) view.row_stride = axis.strides[i];
    if (axis.strides[i] != view.rows * view.row_stride) return false;
    view.rows *= axis.size;
    if (!is_addressable(view)) return false;
  }
  views_ = folded;
  return true;
}

Plan Product::plan() const {
  gd_plan* plan = nullptr;
  check(gd_plan_create(context_, &views_[0], &views_[1], arguments_.beta, &views_[2], &options_, &plan));
  return {gemmdispatch::Plan(plan), a_.device, views_};
}

// Left to itself the back end would add allocation nodes to the graph, which slow every replay.
nb::object Product::supply_workspace(const Plan* plan) {
  const int64_t bytes = (plan != nullptr ? plan->handle.info() : this->plan().handle.info()).workspace_bytes;
  if (bytes == 0) return {};
  Array array;
  nb::object workspace = library_.allocate(a_.device, {&bytes, 1}, GD_U8, array);
  options_.workspace = const_cast<void*>(array.data);
  options_.workspace_bytes = bytes;
  return workspace;
}

nb::object Product::run(const Plan* plan) {
  if (plan != nullptr && (plan->device != a_.device ||
                          !std::equal(views_.begin(), views_.end(), plan->views.begin(), same_layout))) {
    invalid("the operands differ from the plan's in device, type, shape or strides");
  }
  // The default stream cannot be captured, so calls on it need not ask.
  const bool captured = options_.stream != nullptr && library_.is_capturing_graph();
  const nb::object workspace = captured ? supply_workspace(plan) : nb::object();

  double work = 1.0 + views_[0].columns;
  for (const int64_t size : c_.shape()) work *= size;
  if (work == 0) return result_;
  std::optional<nb::gil_scoped_release> released;
  if (work >= kLeastWorkWithoutGil || !a_.device.is_cpu()) released.emplace();
  const gd_status status = run_loops(plan, 0, views_);
  released.reset();
  check(status);

  // The product of two vectors is a scalar.
  if (c_.dimensions == 0 && arguments_.out.is_none()) return result_[nb::tuple()];
  return result_;
}

gd_status Product::run_loops(const Plan* plan, size_t depth, std::array<gd_matrix, 3> views) const {
  if (depth == loops_.size()) {
    const auto& [a, b, c] = views;
    if (plan == nullptr) return gd_gemm(context_, arguments_.alpha, &a, &b, arguments_.beta, &c, &options_);
    return gd_plan_run(plan->handle.get(), arguments_.alpha, a.data, b.data, arguments_.beta,
                       const_cast<void*>(c.data), &options_);
  }
  for (int64_t turn = 0; turn < loops_[depth].size; ++turn) {
    if (const gd_status status = run_loops(plan, depth + 1, views); status != GD_OK) return status;
    for (int i = 0; i < 3; ++i) {
      const int64_t bytes = loops_[depth].strides[i] * size_of(static_cast<gd_dtype>(views[i].type));
      views[i].data = static_cast<const char*>(views[i].data) + bytes;
    }
  }
  return GD_OK;
}

}  // namespace gd::python
