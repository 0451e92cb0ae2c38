#include "backends/cpu/resident_plan.h"

namespace gd::cpu {
namespace {

// Each vector's width of C is another pass over A, which should find it in L1.
constexpr int64_t kMaxSizeInPasses = 64;

ResidentKernel find_kernel(const Machine& machine, const Product& p, int64_t mr, int64_t nr) {
  if (!p.is_plain() || p.k < 1 || p.k > kMaxResidentK) return nullptr;
  const ResidentKernels& kernels = machine.routines(p.out_type).resident[p.k - 1];
  const int64_t lanes = machine.lanes(p.out_type);
  if (nr == lanes) return mr > 1 ? kernels.grouped : kernels.whole;
  return mr == 1 && nr == lanes / 2 ? kernels.half : nullptr;
}

class ResidentPlan final : public Plan, PlanBasis {
 public:
  explicit ResidentPlan(const PlanBasis& basis)
      : PlanBasis(basis),
        kernel_(find_kernel(*machine, product, blocking.mr, blocking.nr)),
        shape_{.columns = product.n,
               .a_row = product.a.line_stride,
               .a_step = product.a.k_stride,
               .b_column = product.b.line_stride,
               .b_stride = product.b.lines_contiguous() ? product.b.k_stride : product.b.line_stride,
               .c_row = product.c_row,
               .a_next = product.a.item_stride,
               .b_next = product.b.item_stride,
               .c_next = product.c_item,
               .b_transposed = !product.b.lines_contiguous(),
               .group = static_cast<int>(blocking.mr)},
        one_task_(blocking.tasks() == 1) {
    const int64_t words = size_of(product.out_type) / 4;
    for (int64_t word = 0; blocking.mr > 1 && word < blocking.mr * product.n * words; ++word) {
      const int64_t lane = word / words;
      shape_.a_index[word] = lane / product.n * product.k * words + word % words;
      shape_.b_index[word] = lane % product.n * words + word % words;
    }
  }

  absl::Status run(const Operands& o) const override {
    if (one_task_) [[likely]] {
      kernel_(shape_, product.batch, product.m, static_cast<const char*>(o.a), static_cast<const char*>(o.b),
              static_cast<char*>(o.c), o.alpha, o.beta);
    } else {
      run_tasks(o);
    }
    return absl::OkStatus();
  }

 private:
  [[gnu::noinline]] void run_tasks(const Operands& o) const {
    workers.run(blocking.tasks(), brief, [this, o](int64_t task) {
      const Range rows = blocking.m.part(task % blocking.m.parts);
      const Range items = blocking.batch.part(task / blocking.m.parts);
      kernel_(shape_, items.size(), rows.size(),
              static_cast<const char*>(o.a) + items.begin * shape_.a_next + rows.begin * shape_.a_row,
              static_cast<const char*>(o.b) + items.begin * shape_.b_next,
              static_cast<char*>(o.c) + items.begin * shape_.c_next + rows.begin * shape_.c_row, o.alpha,
              o.beta);
    });
  }

  ResidentKernel kernel_;
  Resident shape_;
  bool one_task_;
};

}  // namespace

const char* derive_resident(const Machine& machine, const Product& p, const Schedule& s, Blocking& b) {
  if (find_kernel(machine, p, s.mr, s.nr) == nullptr) {
    return "Resident has no kernel for these types, this K, this mr and nr, or this instruction set";
  }
  if (p.n > s.nr && std::max(p.m, p.n) > kMaxSizeInPasses) {
    return "Resident takes sizes up to 64, unless N fits one vector";
  }
  if (s.mr > 1) {
    const int64_t size = size_of(p.out_type);
    if (std::max(p.n, p.k) > s.nr / s.mr) return "mr rows of A or C do not fit one vector";
    if (!p.a.k_contiguous() || p.a.line_stride != p.k * size || p.c_row != p.n * size) {
      return "an mr above 1 needs A and C dense, and A untransposed";
    }
  }
  b.mr = s.mr;
  b.nr = s.nr;
  b.m = {p.m, s.split_m, 4 * s.mr};
  b.n = {p.n, 1, 1};
  b.k = {p.k, 1, 1};
  return nullptr;
}

std::unique_ptr<Plan> make_resident_plan(const PlanBasis& basis) {
  return std::make_unique<ResidentPlan>(basis);
}

}  // namespace gd::cpu
