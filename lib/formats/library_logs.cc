// The lines that MKL, oneDNN and cuBLASLt log for their calls.
#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "formats/calls.h"

namespace gd {
namespace {

using Words = std::vector<std::string>;

// What lies between `before` and the next of the characters `ends`; `absent` if there is no `before`.
std::string between(std::string_view text, std::string_view before, const char* ends,
                    const char* absent = "") {
  const size_t at = text.find(before);
  if (at == text.npos) return absent;
  text.remove_prefix(at + before.size());
  return std::string(text.substr(0, text.find_first_of(ends)));
}

absl::Status cut_short() { return absl::InvalidArgumentError("the call is cut short"); }

// ---- MKL_VERBOSE SGEMM(ta,tb,m,n,k,alpha,A,lda,B,ldb,beta,C,ldc) 47.74us

struct MklRoutine {
  std::string_view name;
  DType a, b, out;
};

constexpr MklRoutine kMklRoutines[] = {{"SGEMM", DType::kF32, DType::kF32, DType::kF32},
                                       {"DGEMM", DType::kF64, DType::kF64, DType::kF64},
                                       {"HGEMM", DType::kF16, DType::kF16, DType::kF16},
                                       {"GEMM_BF16BF16F32", DType::kBF16, DType::kBF16, DType::kF32},
                                       {"GEMM_F16F16F32", DType::kF16, DType::kF16, DType::kF32},
                                       {"GEMM_S8U8S32", DType::kI8, DType::kU8, DType::kI32}};

absl::StatusOr<Problem> mkl_call(std::string_view name, const Words& a) {
  if (name.ends_with("_64")) name.remove_suffix(3);
  const bool strided = name.ends_with("_BATCH_STRIDED");
  const auto* routine =
      std::ranges::find(kMklRoutines, strided ? name.substr(0, name.size() - 14) : name, &MklRoutine::name);
  if (routine == std::end(kMklRoutines))
    return absl::UnimplementedError(std::string(name) + " is not supported");
  const bool offsets = routine->out == DType::kI32;
  if (a.size() != (strided || offsets ? 17 : 13)) return cut_short();
  // m, n, k, the batch, and the strides.
  GD_ASSIGN_OR_RETURN(
      const auto n,
      parse_numbers(strided   ? Words{a[2], a[3], a[4], a[16], a[7], a[10], a[14], a[8], a[11], a[15]}
                    : offsets ? Words{a[3], a[4], a[5], "1", a[8], a[11], a[15], "0", "0", "0"}
                              : Words{a[2], a[3], a[4], "1", a[7], a[9], a[12], "0", "0", "0"}));
  const Problem call{n[0],
                     n[1],
                     n[2],
                     n[3],
                     routine->a,
                     routine->b,
                     routine->out,
                     !absl::EqualsIgnoreCase(a[0], "N"),
                     !absl::EqualsIgnoreCase(a[1], "N")};
  return from_column_major(call, {n[4], n[5], n[6], n[7], n[8], n[9]});
}

// ---- onednn_verbose,...,exec,cpu,matmul,IMPLEMENTATION,undef,TENSORS,ATTRIBUTES,,MxK:KxN,MS

struct Tensor {
  DType type = DType::kF32;
  int64_t items = 1, rows = 0, columns = 0, ld = 0;
  bool transposed = false;
  bool packed = false;
};

// `src:f32::blocked:ab:80x1:f0`, or in older releases `src_f32::blocked:ab:f0`, and its sizes `5x8x16`.
absl::StatusOr<Tensor> onednn_tensor(const std::string& tensors, const char* role, const std::string& sizes) {
  const Words parts = absl::StrSplit(between(tensors, role, " ").erase(0, 1), ':');
  GD_ASSIGN_OR_RETURN(const auto dims, parse_numbers(Words(absl::StrSplit(sizes, 'x'))));
  if (parts.size() < 4 || dims.size() < 2) return cut_short();
  Tensor tensor{.rows = dims[dims.size() - 2], .columns = dims.back()};
  GD_ASSIGN_OR_RETURN(tensor.type, parse_dtype(parts[0].starts_with("f8_") ? parts[0].substr(3) : parts[0]));
  for (const int64_t size : std::span(dims).first(dims.size() - 2)) {
    if (__builtin_mul_overflow(tensor.items, size, &tensor.items))
      return absl::OutOfRangeError("the batch is too large");
  }
  // The tag lists the dimensions from the outermost, and has capitals where they are blocked.
  const std::string& tag = parts[3];
  tensor.packed = std::ranges::any_of(tag, absl::ascii_isupper);
  tensor.transposed = !tensor.packed && tag.ends_with(static_cast<char>('a' + dims.size() - 2));
  const auto strides = parse_numbers(Words(absl::StrSplit(parts.size() > 4 ? parts[4] : "", 'x')));
  if (strides.ok() && strides->size() == dims.size())
    tensor.ld = (*strides)[dims.size() - (tensor.transposed ? 1 : 2)];
  return tensor;
}

// The fields from the engine's on.
absl::StatusOr<Problem> onednn_call(const Words& fields) {
  if (fields.size() < 8) return cut_short();
  const std::string& tensors = fields[4];
  const Words sizes = absl::StrSplit(fields[7], ':');
  if (sizes.size() < 2) return cut_short();
  GD_ASSIGN_OR_RETURN(const Tensor a, onednn_tensor(tensors, "src", sizes[0]));
  GD_ASSIGN_OR_RETURN(const Tensor b, onednn_tensor(tensors, "wei", sizes[1]));
  GD_ASSIGN_OR_RETURN(const Tensor c, onednn_tensor(tensors, "dst", sizes[0]));
  Problem problem{a.rows, b.columns,    a.columns,   std::max(a.items, b.items), a.type, b.type,
                  c.type, a.transposed, b.transposed};
  problem.packed = b.packed;
  if (absl::StrContains(tensors, "bia"))
    problem.bias = between(tensors, "bia", " ").ends_with("mask1") && a.rows > 1 && b.columns > 1
                       ? Bias::kRow
                       : Bias::kColumn;
  for (const std::string& step : Words(absl::StrSplit(between(fields[5], "attr-post-ops:", " "), '+'))) {
    if (step.starts_with("sum")) problem.reads_c = true;
    if (step.starts_with("eltwise_relu")) problem.activation = Activation::kRelu;
    if (step.starts_with("eltwise_swish")) problem.activation = Activation::kSilu;
    if (step.starts_with("eltwise_gelu_erf")) problem.activation = Activation::kGelu;
    if (step.starts_with("eltwise_gelu_tanh")) problem.activation = Activation::kGeluTanh;
  }
  return with_recorded_strides(problem, {a.ld, b.ld, c.ld, a.items == 1 ? 0 : -1, b.items == 1 ? 0 : -1, -1});
}

// ---- [...][Trace][cublasLtMatmul] A=... Adesc=[type=R_16BF rows=R cols=C ld=L] ... computeDesc=[...] ...

struct Descriptor {
  DType type;
  int64_t rows, columns, ld, batch, batch_stride;
  bool row_major;
};

absl::StatusOr<Descriptor> cublas_descriptor(std::string_view line, const char* name) {
  const std::string text = between(line, name, "]");
  if (text.empty()) return cut_short();
  constexpr std::pair<std::string_view, DType> kTypes[] = {
      {"R_32F", DType::kF32},   {"R_64F", DType::kF64},      {"R_16F", DType::kF16},
      {"R_16BF", DType::kBF16}, {"R_8I", DType::kI8},        {"R_8U", DType::kU8},
      {"R_32I", DType::kI32},   {"R_8F_E4M3", DType::kE4M3}, {"R_8F_E5M2", DType::kE5M2}};
  const std::string type = between(text, "type=", " ");
  const auto* known = std::ranges::find_if(kTypes, [&](const auto& entry) { return entry.first == type; });
  if (known == std::end(kTypes)) return absl::UnimplementedError("the type " + type + " is not supported");
  // The log leaves out what has its default value.
  GD_ASSIGN_OR_RETURN(const auto n,
                      parse_numbers(Words{between(text, "rows=", " "), between(text, "cols=", " "),
                                          between(text, "ld=", " "), between(text, "batchCount=", " ", "1"),
                                          between(text, "stridedBatchOffset=", " ", "0")}));
  return Descriptor{known->second, n[0], n[1], n[2], n[3], n[4], absl::StrContains(text, "order=ORDER_ROW")};
}

absl::StatusOr<Problem> cublaslt_call(std::string_view line) {
  GD_ASSIGN_OR_RETURN(const Descriptor a, cublas_descriptor(line, "Adesc=["));
  GD_ASSIGN_OR_RETURN(const Descriptor b, cublas_descriptor(line, "Bdesc=["));
  GD_ASSIGN_OR_RETURN(const Descriptor d, cublas_descriptor(line, "Ddesc=["));
  const std::string compute = between(line, "computeType=", " ]");
  if (compute.empty()) return cut_short();
  const bool op_a = between(line, "transa=", " ]", "OP_N") != "OP_N",
             op_b = between(line, "transb=", " ]", "OP_N") != "OP_N";
  // An operand in another order than D's is its own transpose in D's.
  Problem call{d.rows,
               d.columns,
               op_a ? a.rows : a.columns,
               d.batch,
               a.type,
               b.type,
               d.type,
               op_a != (a.row_major != d.row_major),
               op_b != (b.row_major != d.row_major)};
  call.reads_c = std::strtod(between(line, " beta=", " ").c_str(), nullptr) != 0;
  const std::string epilogue = between(line, "epilogue=", " ]");
  if (absl::StrContains(epilogue, "BIAS")) call.bias = Bias::kRow;
  if (absl::StrContains(epilogue, "_RELU")) call.activation = Activation::kRelu;
  if (absl::StrContains(epilogue, "_GELU")) call.activation = Activation::kGeluTanh;
  if (compute == "COMPUTE_16F" && a.type == DType::kF16) call.precision = Precision::kAccumulateF16;
  if (compute.ends_with("TF32") && a.type == DType::kF32) call.precision = Precision::kTf32;
  const Strides strides{a.ld, b.ld, d.ld, a.batch_stride, b.batch_stride, d.batch_stride};
  return d.row_major ? with_recorded_strides(call, strides) : from_column_major(call, strides);
}

}  // namespace

LoggedCall read_mkl_line(std::string_view line) {
  const std::string name = between(line, "MKL_VERBOSE ", "( ");
  if (!absl::StrContains(name, "GEMM")) return std::nullopt;
  return mkl_call(name, absl::StrSplit(between(line, name + "(", ")"), ','));
}

LoggedCall read_onednn_line(std::string_view line) {
  if (line.find("dnn_verbose,") == line.npos && line.find("dnnl_verbose,") == line.npos) return std::nullopt;
  const Words fields = absl::StrSplit(between(line, ",exec,", "\r"), ',');
  if (fields.size() < 2 || fields[1] != "matmul") return std::nullopt;
  return onednn_call(fields);
}

LoggedCall read_cublaslt_line(std::string_view line) {
  // The lines marked [Api] repeat these.
  if (!between(line, "[Trace][cublasLt", "]").ends_with("Matmul")) return std::nullopt;
  return cublaslt_call(line);
}

}  // namespace gd
