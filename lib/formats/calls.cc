#include "formats/calls.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "core/status.h"

namespace gd {

absl::StatusOr<Problem> with_recorded_strides(const Problem& problem, Strides strides) {
  GD_RETURN_IF_ERROR(validate(problem));
  const Strides dense = dense_strides(problem);
  strides.lda = std::max(strides.lda, dense.lda);
  strides.ldb = std::max(strides.ldb, dense.ldb);
  strides.ldc = std::max(strides.ldc, dense.ldc);
  if (strides.batch_a < 0) strides.batch_a = strides.lda;
  if (strides.batch_b < 0) strides.batch_b = strides.ldb;
  if (strides.batch_c <= 0) strides.batch_c = strides.ldc;
  return with_strides(problem, strides);
}

absl::StatusOr<Problem> from_column_major(Problem call, Strides strides) {
  std::swap(call.m, call.n);
  std::swap(call.a_type, call.b_type);
  std::swap(call.trans_a, call.trans_b);
  std::swap(call.row_scale, call.column_scale);
  if (call.bias != Bias::kNone) call.bias = call.bias == Bias::kRow ? Bias::kColumn : Bias::kRow;
  std::swap(strides.lda, strides.ldb);
  std::swap(strides.batch_a, strides.batch_b);
  return with_recorded_strides(call, strides);
}

absl::StatusOr<std::vector<int64_t>> parse_numbers(std::span<const std::string> words) {
  std::vector<int64_t> numbers;
  for (const std::string& word : words) {
    if (!absl::SimpleAtoi(word, &numbers.emplace_back()))
      return absl::InvalidArgumentError("\"" + word + "\" is not a whole number");
  }
  return numbers;
}

}  // namespace gd
