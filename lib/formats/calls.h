// The GEMM calls that other libraries record, in our row-major terms.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/problem.h"

namespace gd {

// Validates the problem, and gives it the alignment and broadcasting of these strides. A leading dimension
// too small for its operand, such as 0, counts as dense, and so does a negative batch stride.
absl::StatusOr<Problem> with_recorded_strides(const Problem& problem, Strides strides);

// The same for a column-major call, which is the row-major one with A and B swapped.
absl::StatusOr<Problem> from_column_major(Problem call, Strides strides);

// Each word as a whole number.
absl::StatusOr<std::vector<int64_t>> parse_numbers(std::span<const std::string> words);

// Each reads one line of a log. Nothing if it records no GEMM, and an error if it records one that is cut
// short or is not a Problem.
using LoggedCall = std::optional<absl::StatusOr<Problem>>;
LoggedCall read_mkl_line(std::string_view line);
LoggedCall read_onednn_line(std::string_view line);
LoggedCall read_cublaslt_line(std::string_view line);

// From the first two cells of a TunableOp row.
bool is_tunableop_signature(std::string_view cell);
absl::StatusOr<Problem> tunableop_problem(std::string_view op, std::string_view parameters);

}  // namespace gd
