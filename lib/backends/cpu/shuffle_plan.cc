#include "backends/cpu/shuffle_plan.h"

namespace gd::cpu {
namespace {

// What is counted off into vectors: an item of the batch, or a row of the only item. Sizes are in elements.
struct Unit {
  int64_t count, rows;
  int64_t a_size, b_size, c_size;
  bool shares_b;
};

Unit unit_of(const Product& p) {
  const bool by_rows = p.batch == 1 && p.a.k_contiguous();
  const int64_t rows = by_rows ? 1 : p.m;
  return {
      by_rows ? p.m : p.batch, rows, rows * p.k, p.k * p.n, rows * p.n, p.batch == 1 || p.b.item_stride == 0};
}

bool is_dense(const Factor& f, int64_t lines, int64_t k) {
  const int64_t size = size_of(f.type);
  return (f.k_contiguous() && (lines == 1 || f.line_stride == k * size)) ||
         (f.lines_contiguous() && f.k_stride == lines * size);
}

class ShufflePlan final : public Plan, PlanBasis {
 public:
  explicit ShufflePlan(const PlanBasis& basis)
      : PlanBasis(basis),
        unit_(unit_of(product)),
        units_(unit_.count == product.batch ? blocking.batch : blocking.m),
        kernels_(machine->routines(product.out_type).shuffle[product.k - 1]),
        whole_(arrange(blocking.mr)),
        rest_(arrange(unit_.count % blocking.mr)),
        one_vector_(unit_.count == blocking.mr && whole_.b_lanes <= machine->lanes(product.out_type)) {}

  absl::Status run(const Operands& operands) const override {
    if (one_vector_) [[likely]] {
      run_vectors(kernels_.single, operands, whole_, 0, 1);
    } else {
      run_tasks(operands);
    }
    return absl::OkStatus();
  }

 private:
  // The permutations for this many units in one vector.
  Shuffle arrange(int64_t units) const {
    const int64_t size = size_of(product.out_type), words = size / 4, mr = blocking.mr;
    const int64_t b_advance = unit_.shares_b ? 0 : unit_.b_size;
    Shuffle s{.a_lanes = static_cast<int>(units * unit_.a_size),
              .b_lanes = static_cast<int>(std::max(units * b_advance, unit_.b_size)),
              .c_lanes = static_cast<int>(units * unit_.c_size),
              .a_next = mr * unit_.a_size * size,
              .b_next = mr * b_advance * size,
              .c_next = mr * unit_.c_size * size};
    for (int64_t word = 0; word < s.c_lanes * words; ++word) {
      const int64_t lane = word / words, unit = lane / unit_.c_size;
      const int64_t row = lane % unit_.c_size / product.n, column = lane % product.n;
      for (int64_t k = 0; k < product.k; ++k) {
        const auto index = [&](const Factor& f, int64_t start, int64_t line) {
          return (start * size + line * f.line_stride + k * f.k_stride) / 4 + word % words;
        };
        s.a_index[k][word] = index(product.a, unit * unit_.a_size, row);
        s.b_index[k][word] = index(product.b, unit * b_advance, column);
      }
    }
    return s;
  }

  static void run_vectors(ShuffleKernel kernel, const Operands& operands, const Shuffle& s, int64_t first,
                          int64_t count) {
    kernel(s, count, static_cast<const char*>(operands.a) + first * s.a_next,
           static_cast<const char*>(operands.b) + first * s.b_next,
           static_cast<char*>(operands.c) + first * s.c_next, operands.alpha, operands.beta);
  }

  [[gnu::noinline]] void run_tasks(const Operands& operands) const {
    workers.run(units_.parts, brief, [this, operands](int64_t task) {
      const Range units = units_.part(task);
      const int64_t first = units.begin / blocking.mr, end = units.end / blocking.mr;
      if (end > first) run_vectors(kernels_.many, operands, whole_, first, end - first);
      if (units.end % blocking.mr != 0) run_vectors(kernels_.many, operands, rest_, end, 1);
    });
  }

  Unit unit_;
  Split units_;
  ShuffleKernels kernels_;
  Shuffle whole_, rest_;
  bool one_vector_;
};

}  // namespace

const char* derive_shuffle(const Machine& machine, const Product& p, const Schedule& s, Blocking& b) {
  const int64_t size = size_of(p.out_type), lanes = machine.lanes(p.out_type);
  if (!p.is_plain() || p.k < 1 || p.k > kMaxShuffleK ||
      machine.routines(p.out_type).shuffle[p.k - 1].many == nullptr) {
    return "Shuffle has no kernel for these types, this K or this instruction set";
  }
  const Unit unit = unit_of(p);
  const int64_t largest = std::max({unit.a_size, unit.c_size, unit.shares_b ? 0 : unit.b_size});
  if (largest > lanes) return "Shuffle needs operands of one vector";
  const bool items_dense = p.a.item_stride == unit.a_size * size && p.c_item == unit.c_size * size &&
                           (unit.shares_b || p.b.item_stride == unit.b_size * size);
  if (!is_dense(p.a, p.m, p.k) || !is_dense(p.b, p.n, p.k) || (p.m > 1 && p.c_row != p.n * size) ||
      (p.batch > 1 && !items_dense)) {
    return "Shuffle needs dense operands";
  }
  b.mr = std::min(unit.count, lanes / largest);
  b.m = {p.m, unit.count == p.batch ? 1 : s.split_m, b.mr};
  b.n = {p.n, 1, 1};
  b.k = {p.k, 1, 1};
  b.batch = {p.batch, s.split_batch, b.mr};
  return nullptr;
}

std::unique_ptr<Plan> make_shuffle_plan(const PlanBasis& basis) {
  return std::make_unique<ShufflePlan>(basis);
}

}  // namespace gd::cpu
