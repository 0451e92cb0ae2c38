#include "support/exact.h"

#include <vector>

#include "absl/strings/str_format.h"
#include "core/status.h"
#include "tune/inputs.h"

namespace gd::testing {
namespace {

using Element = std::function<double(int64_t item, int64_t row, int64_t column)>;

// An operand in the device's memory.
struct Matrix {
  const Engine& engine;
  DType type;
  Layout layout;
  Buffer memory;

  static absl::StatusOr<Matrix> allocate(const Engine& engine, const Input& shape) {
    GD_ASSIGN_OR_RETURN(Buffer memory, engine.allocate(shape.bytes()));
    return Matrix{engine, shape.type(), shape.layout(), std::move(memory)};
  }

  // Visits each stored row's place on the device, with a buffer for its bytes.
  template <typename Visit>
  absl::Status for_each_row(Visit visit) const {
    std::vector<std::byte> bytes(layout.columns * size_of(type));
    for (int64_t item = 0; item < layout.items; ++item) {
      for (int64_t row = 0; row < layout.rows; ++row) {
        void* place = static_cast<std::byte*>(memory.get()) + layout.offset(item, row, 0) * size_of(type);
        GD_RETURN_IF_ERROR(visit(item, row, place, bytes));
      }
    }
    return absl::OkStatus();
  }

  absl::Status fill(const Element& element, bool transposed) const {
    return for_each_row([&](int64_t item, int64_t row, void* place, std::vector<std::byte>& bytes) {
      for (int64_t i = 0; i < layout.columns; ++i)
        store_element(type, bytes.data(), i, transposed ? element(item, i, row) : element(item, row, i));
      return engine.copy(place, bytes.data(), bytes.size());
    });
  }

  absl::Status compare(std::span<const double> expected) const {
    return for_each_row([&](int64_t item, int64_t row, void* place, std::vector<std::byte>& bytes) {
      GD_RETURN_IF_ERROR(engine.copy(bytes.data(), place, bytes.size()));
      for (int64_t i = 0; i < layout.columns; ++i) {
        const double found = load_element(type, bytes.data(), i);
        const double right = expected[(item * layout.rows + row) * layout.columns + i];
        if (found == right) continue;
        return absl::DataLossError(
            absl::StrFormat("item %d, row %d, column %d is %g, not %g", item, row, i, found, right));
      }
      return absl::OkStatus();
    });
  }
};

std::vector<double> product_of(const Problem& problem, const Pattern& pattern) {
  std::vector<double> sums(problem.batch * problem.m * problem.n);
  for (int64_t e = 0; e < std::ssize(sums); ++e) {
    const int64_t item = e / problem.n / problem.m, i = e / problem.n % problem.m, j = e % problem.n;
    for (int64_t k = 0; k < problem.k; ++k) sums[e] += pattern.a(item, i, k) * pattern.b(item, k, j);
  }
  return sums;
}

}  // namespace

absl::Status check_exactly(const Engine& engine, const Problem& problem, const Strides& strides,
                           const Pattern& pattern, std::span<const Config> configs) {
  const Inputs shapes(problem, strides, /*alpha=*/1, /*beta=*/0, /*seed=*/0);
  GD_ASSIGN_OR_RETURN(const Matrix a, Matrix::allocate(engine, shapes.a));
  GD_ASSIGN_OR_RETURN(const Matrix b, Matrix::allocate(engine, shapes.b));
  GD_ASSIGN_OR_RETURN(const Matrix c, Matrix::allocate(engine, shapes.c));
  GD_RETURN_IF_ERROR(a.fill(pattern.a, problem.trans_a));
  GD_RETURN_IF_ERROR(b.fill(pattern.b, problem.trans_b));
  const std::vector<double> expected = product_of(problem, pattern);

  for (const Config& config : configs) {
    GD_RETURN_IF_ERROR(c.fill([](int64_t, int64_t, int64_t) { return -12345; }, false));
    GD_ASSIGN_OR_RETURN(const auto plan, engine.plan(problem, strides, config));
    GD_RETURN_IF_ERROR(plan->run({a.memory.get(), b.memory.get(), c.memory.get()}));
    if (const absl::Status status = c.compare(expected); !status.ok()) {
      return absl::DataLossError(
          absl::StrFormat("%s | %s: %s", to_string(problem), to_string(config), status.message()));
    }
  }
  return absl::OkStatus();
}

}  // namespace gd::testing
