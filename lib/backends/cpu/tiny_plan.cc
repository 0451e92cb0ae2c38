#include "backends/cpu/tiny_plan.h"

#include <vector>

#include "core/arithmetic.h"

namespace gd::cpu {
namespace {

// Each strip of columns takes a call or two of the list.
constexpr int64_t kMaxListedStrips = 8;

class TinyPlan final : public Plan, PlanBasis {
 public:
  explicit TinyPlan(const PlanBasis& basis) : PlanBasis(basis) {
    const KernelSet& set = *blocking.set;
    const int64_t mr = blocking.mr, size = size_of(set.sum_type);
    const bool packs = blocking.pack_b != nullptr;
    Sweep sweep{.k = product.k, .c_row = product.c_row};
    read_a_in_place(sweep, set, product.a);
    packs ? read_b_packed(sweep, set, blocking.b_stride) : read_b_in_place(sweep, set, product.b);

    // Items that stay in L1 from the first call to the last.
    const auto item_bytes = static_cast<int64_t>(product.bytes(product.m, product.n, product.k));
    const int64_t in_l1 = std::max<int64_t>(kGroupBytes / item_bytes, 1);
    const bool one_tile = product.m <= mr && product.n <= blocking.nr;
    group_ = one_tile && !packs ? product.batch : in_l1;
    if (blocking.scratch_bytes > 0) group_ = std::min(group_, kTinyScratchBytes / blocking.scratch_bytes);

    // A call sweeps one tile across a group of items or, if that is one item, down its rows or along them.
    const bool batched = std::min(group_, product.batch) > 1, along = !batched && product.m <= mr;
    sweep.a_next = batched ? product.a.item_stride : along ? 0 : mr * sweep.a_row;
    sweep.b_next = along      ? blocking.nr / set.lanes * sweep.b_vector
                   : !batched ? 0
                   : packs    ? blocking.scratch_bytes
                              : product.b.item_stride;
    sweep.c_next = batched ? product.c_item : along ? blocking.nr * size : mr * sweep.c_row;
    const auto add_call = [&](int64_t row, int64_t column, int vectors, int64_t tiles) {
      calls_.push_back({set.tiles[std::min(mr, product.m - row) - 1][vectors - 1], tiles, row * sweep.a_row,
                        column / set.lanes * sweep.b_vector, row * sweep.c_row + column * size, sweep});
    };
    for_each_column_run(set, mr, blocking.nr, product.n,
                        [&](int64_t column, int64_t across, int vectors, int lanes) {
                          sweep.last_lanes = lanes;
                          if (along) return add_call(0, column, vectors, across);
                          for (; across > 0; --across, column += blocking.nr) {
                            for (int64_t row = 0, tiles = 0; row < product.m; row += tiles * mr) {
                              tiles = batched ? 1 : std::max<int64_t>((product.m - row) / mr, 1);
                              add_call(row, column, vectors, tiles);
                            }
                          }
                        });

    // Even one tile takes several calls if no kernel has its width.
    if (calls_.size() > 1) group_ = std::min(group_, in_l1);
    direct_ = product.batch == 1 && !packs && product.k > 0;
    if (direct_ && calls_.size() == 1) only_call_ = calls_.data();
  }

  absl::Status run(const Operands& o) const override {
    if (only_call_ != nullptr) {
      only_call_->kernel(only_call_->sweep, only_call_->tiles, a_of(o), b_of(o), static_cast<char*>(o.c),
                         o.alpha, o.beta);
    } else if (direct_) {
      run_calls(o);
    } else {
      run_tasks(o);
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

  const char* a_of(const Operands& o) const { return static_cast<const char*>(product.swapped ? o.b : o.a); }
  const char* b_of(const Operands& o) const { return static_cast<const char*>(product.swapped ? o.a : o.b); }

  [[gnu::noinline]] void run_calls(const Operands& o) const {
    multiply(1, a_of(o), b_of(o), static_cast<char*>(o.c), o.alpha, o.beta);
  }

  [[gnu::noinline]] void run_tasks(const Operands& o) const {
    workers.run(blocking.tasks(), brief,
                [this, o](int64_t task) { run_items(o, blocking.batch.part(task)); });
  }

  [[gnu::noinline]] void run_items(const Operands& operands, Range items) const {
    alignas(kMaxVectorBytes) char packed[kTinyScratchBytes];
    const int64_t groups = ceil_div(items.size(), group_);
    const Route route(groups, group_ * product.c_item);
    for (int64_t place = 0; place < groups; ++place) {
      const int64_t item = items.begin + (blocking.tasks() > 1 ? route.part_at(place) : place) * group_;
      const int64_t count = std::min(group_, items.end - item);
      const char* b = b_of(operands) + item * product.b.item_stride;
      if (blocking.pack_b != nullptr) {
        for (int64_t i = 0; i < count; ++i) {
          blocking.pack_b(b + i * product.b.item_stride, stored_stride(product.b), product.n, product.k,
                          packed + i * blocking.scratch_bytes, blocking.b_stride);
        }
        b = packed;
      }
      multiply(count, a_of(operands) + item * product.a.item_stride, b,
               static_cast<char*>(operands.c) + item * product.c_item, product.k == 0 ? 0 : operands.alpha,
               operands.beta);
    }
  }

  std::vector<KernelCall> calls_;
  const KernelCall* only_call_ = nullptr;  // if one does it all
  int64_t group_ = 1;
  bool direct_ = false;
};

}  // namespace

bool runs_as_tiny(const Product& p, const Schedule& s, const Blocking& b) {
  if (!is_blocked(s.kind)) return s.kind == Kind::kTiny;
  const bool one_block = b.tasks() == b.batch.parts && p.k > 0 && b.mc >= p.m && b.nc >= p.n && b.kc >= p.k;
  const bool packs_only_b =
      b.pack_a == nullptr && !b.buffered && b.edge.columns == 0 && b.scratch_bytes <= kTinyScratchBytes;
  const bool is_plain =
      packs_only_b && !p.packed && !p.has_epilogue && s.prefetch == 0 && (s.lookahead == 0 || p.batch == 1);
  const bool same_order =
      s.order != 2 && (p.m <= b.mr || p.n <= (s.order == 1 ? kMaxListedStrips : 1) * b.nr);
  return one_block && is_plain && same_order;
}

std::unique_ptr<Plan> make_tiny_plan(const PlanBasis& basis) { return std::make_unique<TinyPlan>(basis); }

}  // namespace gd::cpu
