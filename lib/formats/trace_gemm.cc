#include "formats/trace_gemm.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/match.h"

namespace gd {
namespace {

struct TorchOperator {
  std::string_view name;
  int a;            // the position of A among its arguments; B follows
  int addend = -1;  // of the bias or C
  int beta = -1;
};

constexpr TorchOperator kTorchOperators[] = {
    {"aten::mm", 0},           {"aten::bmm", 0},           {"aten::_int_mm", 0},
    {"aten::addmm", 1, 0, 3},  {"aten::baddbmm", 1, 0, 3}, {"aten::_addmm_activation", 1, 0, 3},
    {"aten::_scaled_mm", 0, 4}};

const TorchOperator* find_torch_operator(std::string_view name) {
  const auto* found = std::ranges::find(kTorchOperators, name, &TorchOperator::name);
  return found == std::end(kTorchOperators) ? nullptr : found;
}

// Static graphs name the operator bare, and dynamic ones add a word: `matmul dygraph`.
bool is_paddle_gemm(std::string_view name) {
  if (name.ends_with(" dygraph")) name.remove_suffix(8);
  return name == "matmul" || name == "matmul_v2" || name == "bmm";
}

struct Storage {
  bool transposed;
  int64_t ld;
  int64_t batch_stride;
};

// Dimensions are logical, so a transpose shows only in the strides. Where a size is 1 either reading is
// right, and a stride of 1 on the rows is taken as the caller's transpose. Other strides make PyTorch copy.
Storage storage_of(const TraceInput& matrix) {
  const size_t rank = matrix.dims.size();
  const int64_t rows = matrix.dims[rank - 2], columns = matrix.dims[rank - 1];
  const int64_t row_stride = matrix.strides[rank - 2], column_stride = matrix.strides[rank - 1];
  const int64_t batch_stride = rank == 3 ? matrix.strides[0] : 0;
  if (column_stride == 1 && row_stride >= columns) return {false, row_stride, batch_stride};
  if (row_stride == 1 && column_stride >= rows) return {true, column_stride, batch_stride};
  return {false, columns, rows * columns};
}

std::optional<TracedGemm> torch_gemm(const TorchOperator& op, std::span<const TraceInput> inputs) {
  static const TraceInput kAbsent;
  const auto input = [&](int at) -> const TraceInput& {
    return at >= 0 && at < std::ssize(inputs) ? inputs[at] : kAbsent;
  };
  const TraceInput &a = input(op.a), &b = input(op.a + 1);
  const size_t rank = a.dims.size();
  const absl::StatusOr<DType> a_type = parse_torch_type(a.type), b_type = parse_torch_type(b.type);
  if (rank < 2 || rank > 3 || b.dims.size() != rank || !a_type.ok() || !b_type.ok()) return std::nullopt;

  Problem problem =
      make_problem(a.dims[rank - 2], b.dims[rank - 1], a.dims[rank - 1], rank == 3 ? a.dims[0] : 1, *a_type);
  problem.b_type = *b_type;
  const std::string& beta = input(op.beta).value;
  if (const std::vector<int64_t>& addend = input(op.addend).dims;
      !addend.empty() && beta != "0" && beta != "0.") {
    const bool one_row =
        addend.size() == 1 || (addend[addend.size() - 2] == 1 && (rank == 2 || addend[0] == 1));
    if (one_row && addend.back() == problem.n) {
      problem.bias = Bias::kColumn;
    } else {
      problem.reads_c = true;
    }
  }
  if (op.name == "aten::_addmm_activation")
    problem.activation = input(5).value == "True" ? Activation::kGeluTanh : Activation::kRelu;
  // One scale for a whole operand is just alpha.
  if (op.name == "aten::_scaled_mm")
    problem.row_scale = problem.column_scale = input(3).dims.size() == 2 && input(3).dims[1] > 1;
  if (!validate(problem).ok()) return std::nullopt;
  if (a.strides.size() != rank || b.strides.size() != rank) return TracedGemm{problem, false};

  const Storage stored_a = storage_of(a), stored_b = storage_of(b);
  problem.trans_a = stored_a.transposed;
  problem.trans_b = stored_b.transposed;
  return TracedGemm{with_strides(problem, {stored_a.ld, stored_b.ld, problem.n, stored_a.batch_stride,
                                           stored_b.batch_stride, problem.m * problem.n}),
                    true};
}

// Paddle records no transposes, so the layout is the first that fits the shapes, and known if no other does.
std::optional<TracedGemm> paddle_gemm(std::span<const TraceInput> inputs) {
  const auto find = [&](const char* name) {
    return std::ranges::find_if(inputs,
                                [&](const TraceInput& in) { return absl::EqualsIgnoreCase(in.name, name); });
  };
  const auto x = find("x"), y = find("y");
  if (x == inputs.end() || y == inputs.end() || x->dims.size() < 2 || y->dims.size() < 2) return std::nullopt;
  const absl::StatusOr<DType> type = parse_dtype(x->type);
  if (!type.ok()) return std::nullopt;
  const auto items = [](const std::vector<int64_t>& dims) {
    double count = 1;
    for (size_t i = 0; i + 2 < dims.size(); ++i) count *= dims[i];
    return static_cast<int64_t>(std::clamp(count, 0.0, 2.0 * kMaxSize));
  };
  const int64_t a_items = items(x->dims), b_items = items(y->dims);
  const std::span a = std::span(x->dims).last(2), b = std::span(y->dims).last(2);

  std::optional<TracedGemm> found;
  for (const bool trans_a : {false, true}) {
    for (const bool trans_b : {false, true}) {
      Problem problem = make_problem(a[trans_a], b[!trans_b], a[!trans_a], std::max(a_items, b_items), *type);
      problem.trans_a = trans_a;
      problem.trans_b = trans_b;
      problem.broadcast_a = a_items < b_items;
      problem.broadcast_b = b_items < a_items;
      if (problem.k != b[trans_b] || !validate(problem).ok()) continue;
      if (found) return TracedGemm{found->problem, false};
      if (b_items == 1 && !trans_a) {  // Paddle folds the batch into the rows
        problem.m *= std::exchange(problem.batch, 1);
        problem.broadcast_b = false;
      }
      found = {problem, true};
    }
  }
  return found;
}

}  // namespace

bool is_gemm_operator(std::string_view name) {
  return find_torch_operator(name) != nullptr || is_paddle_gemm(name);
}

std::optional<TracedGemm> traced_gemm(const TraceEvent& event) {
  const TorchOperator* op = find_torch_operator(event.name);
  return op != nullptr ? torch_gemm(*op, event.inputs) : paddle_gemm(event.inputs);
}

absl::StatusOr<DType> parse_torch_type(std::string_view name) {
  name.remove_prefix(name.find_last_of(":.") + 1);
  if (name.ends_with("fnuz")) name.remove_suffix(name.ends_with("e4m3fnuz") ? 2 : 4);
  if (name == "signed char" || name == "Char") return DType::kI8;
  return parse_dtype(name);
}

}  // namespace gd
