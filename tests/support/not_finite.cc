#include "support/not_finite.h"

#include <cmath>
#include <cstring>
#include <numeric>
#include <vector>

#include "absl/strings/str_format.h"
#include "support/cases.h"

namespace gd::testing {
namespace {

// The rows of A, or the columns of B.
struct Lines {
  const Input& input;
  bool k_is_contiguous;

  int64_t offset(int64_t item, int64_t line, int64_t k) const {
    return k_is_contiguous ? input.layout().offset(item, line, k) : input.layout().offset(item, k, line);
  }

  // Empty for each line in which nothing is planted, and else its values.
  std::vector<std::vector<double>> changed(const NotFinite::Planted& planted, int64_t item, int64_t lines,
                                           int64_t depth) const {
    std::vector<std::vector<double>> result(lines);
    for (const auto& [at, value] : planted) {
      const Layout& layout = input.layout();
      const int64_t within = at - layout.offset(item, 0, 0);
      if (within < 0 || within >= layout.rows * layout.row_stride) continue;
      const auto [row, column] = std::div(within, layout.row_stride);
      const int64_t line = k_is_contiguous ? row : column;
      if (result[line].empty()) result[line] = read(item, line, depth);
      result[line][k_is_contiguous ? column : row] = value;
    }
    return result;
  }

  std::vector<double> read(int64_t item, int64_t line, int64_t depth) const {
    std::vector<double> values(depth);
    input.gather(offset(item, line, 0), k_is_contiguous ? 1 : input.layout().row_stride, values);
    return values;
  }
};

Lines rows_of_a(const Inputs& inputs) { return {inputs.a, !inputs.problem.trans_a}; }
Lines columns_of_b(const Inputs& inputs) { return {inputs.b, inputs.problem.trans_b}; }

// Finite values count as one kind, since the reference has bounded their errors.
bool same_kind(double x, double y) {
  return std::isfinite(x) ? std::isfinite(y) : std::isnan(x) ? std::isnan(y) : x == y;
}

}  // namespace

bool NotFinite::suits(const Problem& problem) {
  return problem.k > 0 && size_of(problem.a_type) > 1 && problem.activation == Activation::kNone;
}

NotFinite::NotFinite(const Inputs& inputs, uint64_t seed) {
  const Problem& problem = inputs.problem;
  Dice dice(seed);
  // Mostly at an edge, which a kernel may load twice, or multiply by the zeros that pad the other operand.
  const auto index = [&](int64_t size) {
    return dice.among<int64_t>({0, size - 1, size - 1, dice.between(0, size - 1)});
  };
  const int64_t item = index(problem.batch);
  const auto in_a = [&](int64_t k) { return rows_of_a(inputs).offset(item, index(problem.m), k); };
  const auto in_b = [&](int64_t k) { return columns_of_b(inputs).offset(item, index(problem.n), k); };
  const int64_t k = index(problem.k);
  if (dice.one_in(2)) a[in_a(index(problem.k))] = NAN;
  if (dice.one_in(2)) b[in_b(k)] = 0;  // no kernel may skip a zero, as infinity times it is NaN
  if (dice.one_in(2)) b[in_b(index(problem.k))] = dice.one_in(4) ? NAN : -INFINITY;
  if (b.empty() || !dice.one_in(3)) a[in_a(k)] = INFINITY;
}

absl::Status NotFinite::check(const Inputs& inputs, const std::byte* clean, const std::byte* found) const {
  const Problem& p = inputs.problem;
  const Lines rows = rows_of_a(inputs), columns = columns_of_b(inputs);
  const int bytes = size_of(p.out_type);
  for (int64_t item = 0; item < p.batch; ++item) {
    const auto new_rows = rows.changed(a, item, p.m, p.k), new_columns = columns.changed(b, item, p.n, p.k);
    for (int64_t i = 0; i < p.m; ++i) {
      for (int64_t j = 0; j < p.n; ++j) {
        const int64_t at = inputs.c.layout().offset(item, i, j);
        double expected = 0;
        if (new_rows[i].empty() && new_columns[j].empty()) {
          if (std::memcmp(clean + at * bytes, found + at * bytes, bytes) == 0) continue;
          expected = load_element(p.out_type, clean, at);
        } else {
          const std::vector<double> x = new_rows[i].empty() ? rows.read(item, i, p.k) : new_rows[i];
          const std::vector<double> y = new_columns[j].empty() ? columns.read(item, j, p.k) : new_columns[j];
          expected = inputs.alpha * std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
          if (same_kind(expected, load_element(p.out_type, found, at))) continue;
        }
        return absl::DataLossError(absl::StrFormat(
            "with NaN and infinity among the inputs, item %d, row %d, column %d is %g, not %g", item, i, j,
            load_element(p.out_type, found, at), expected));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace gd::testing
