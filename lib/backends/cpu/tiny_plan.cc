#include "backends/cpu/tiny_plan.h"

#include <vector>

namespace gd::cpu {
namespace {

class TinyPlan final : public Plan, PlanBasis {
 public:
  explicit TinyPlan(const PlanBasis& basis) : PlanBasis(basis) {
    const KernelSet& set = *blocking.set;
    const int64_t mr = blocking.mr, size = size_of(set.sum_type);
    const bool packs = blocking.pack_b != nullptr;
    Sweep sweep{.k = product.k, .c_row = product.c_row};
    read_a_in_place(sweep, set, product.a);
    packs ? read_b_packed(sweep, set, blocking.b_stride) : read_b_in_place(sweep, set, product.b);

    // A call sweeps one tile across items of the batch or, if there is one item, down its rows.
    const bool batched = product.batch > 1;
    sweep.a_next = batched ? product.a.item_stride : mr * sweep.a_row;
    sweep.b_next = !batched ? 0 : packs ? blocking.scratch_bytes : product.b.item_stride;
    sweep.c_next = batched ? product.c_item : mr * sweep.c_row;
    for_each_column_run(set, mr, blocking.nr, product.n,
                        [&](int64_t column, int64_t across, int vectors, int lanes) {
                          sweep.last_lanes = lanes;
                          for (; across > 0; --across, column += blocking.nr) {
                            for (int64_t row = 0; row < product.m;) {
                              const int64_t height = std::min(mr, product.m - row),
                                            tiles = batched ? 1 : (product.m - row) / height;
                              calls_.push_back({set.tiles[height - 1][vectors - 1], tiles, row * sweep.a_row,
                                                column / set.lanes * sweep.b_vector,
                                                row * sweep.c_row + column * size, sweep});
                              row += tiles * height;
                            }
                          }
                        });

    // Items that stay in L1 from the first call to the last.
    const int64_t item_bytes = (product.m * product.k + product.k * product.n + product.m * product.n) * size;
    group_ = calls_.size() == 1 && !packs ? product.batch : std::max<int64_t>(kGroupBytes / item_bytes, 1);
    if (blocking.scratch_bytes > 0) group_ = std::min(group_, kTinyScratchBytes / blocking.scratch_bytes);
    direct_ = !batched && !packs && product.k > 0;
  }

  absl::Status run(const Operands& operands) const override {
    if (direct_) [[likely]] {
      multiply(1, static_cast<const char*>(operands.a), static_cast<const char*>(operands.b),
               static_cast<char*>(operands.c), operands.alpha, operands.beta);
    } else {
      workers.run(blocking.tasks(), brief,
                  [this, operands](int64_t task) { run_items(operands, blocking.batch.part(task)); });
    }
    return absl::OkStatus();
  }

 private:
  static constexpr int64_t kGroupBytes = 8 << 10;

  struct KernelCall {
    Microkernel kernel;
    int64_t tiles;
    int64_t a_offset, b_offset, c_offset;
    Sweep sweep;
  };

  void multiply(int64_t items, const char* a, const char* b, char* c, double alpha, double beta) const {
    for (const KernelCall& call : calls_) {
      call.kernel(call.sweep, call.tiles * items, a + call.a_offset, b + call.b_offset, c + call.c_offset,
                  alpha, beta);
    }
  }

  [[gnu::noinline]] void run_items(const Operands& operands, Range items) const {
    alignas(kMaxVectorBytes) char packed[kTinyScratchBytes];
    for (int64_t item = items.begin; item < items.end; item += group_) {
      const int64_t count = std::min(group_, items.end - item);
      const char* b = static_cast<const char*>(operands.b) + item * product.b.item_stride;
      if (blocking.pack_b != nullptr) {
        for (int64_t i = 0; i < count; ++i) {
          blocking.pack_b(b + i * product.b.item_stride, stored_stride(product.b), product.n, product.k,
                          packed + i * blocking.scratch_bytes, blocking.b_stride);
        }
        b = packed;
      }
      multiply(count, static_cast<const char*>(operands.a) + item * product.a.item_stride, b,
               static_cast<char*>(operands.c) + item * product.c_item, product.k == 0 ? 0 : operands.alpha,
               operands.beta);
    }
  }

  std::vector<KernelCall> calls_;
  int64_t group_ = 1;
  bool direct_ = false;
};

}  // namespace

std::unique_ptr<Plan> make_tiny_plan(const PlanBasis& basis) { return std::make_unique<TinyPlan>(basis); }

}  // namespace gd::cpu
