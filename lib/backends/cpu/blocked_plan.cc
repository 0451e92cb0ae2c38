// A task owns a box of the product, and packs what it needs into its own memory, so tasks never wait for each
// other. Within the box, a kc x nc block of B stays in L2 while the rows of A go by, mc at a time.
#include "backends/cpu/blocked_plan.h"

#include <atomic>
#include <limits>
#include <optional>
#include <utility>

#include "backends/cpu/box.h"
#include "backends/cpu/claims.h"
#include "backends/cpu/lookahead.h"
#include "backends/cpu/probe.h"
#include "backends/cpu/scratch.h"
#include "core/arithmetic.h"
#include "core/status.h"

namespace gd::cpu {
namespace {

// A tile of more steps takes longer than its lines of C need to come from another core.
constexpr int64_t kStepsThatHideWrites = 128;
// Fewer rows would not repay packing B for a task that takes them over.
constexpr int64_t kLeastSharedRows = 256;

bool has_short_tiles(const KernelSet& set, const Product& p) {
  return set.form == Form::kOuter && p.k <= kStepsThatHideWrites * set.depth;
}

// Packs blocks of an operand during one task, but not the block that it already holds.
class Stage {
 public:
  Stage(Packer packer, const Factor& factor, Matrix to) : packer_(packer), factor_(factor), to_(to) {}

  const char* prepare(const char* from, int64_t lines, int64_t k) {
    if (packer_ == nullptr) return from;
    if (from != from_ || lines != lines_ || k != k_) {
      packer_(from, stored_stride(factor_), lines, k, to_.data, to_.stride);
      from_ = from, lines_ = lines, k_ = k;
    }
    return to_.data;
  }

 private:
  Packer packer_;
  const Factor& factor_;
  Matrix to_;
  const char* from_ = nullptr;
  int64_t lines_ = 0, k_ = 0;
};

class BlockedPlan final : public Plan, PlanBasis {
 public:
  explicit BlockedPlan(const PlanBasis& basis)
      : PlanBasis(basis),
        set_(*blocking.set),
        routines_(machine->routines(set_.sum_type)),
        tiling_{&set_, blocking.mr, blocking.nr, schedule.order} {
    Sweep& strides = tiling_.strides;
    blocking.pack_a != nullptr ? read_a_packed(strides, set_, blocking.a_stride)
                               : read_a_in_place(strides, set_, product.a);
    blocking.edge.tiling.strides.a_row = strides.a_row;

    if (weights) {
      read_b_packed(strides, set_, weights->panel_stride());
      // Blocks begin at whole panels and steps, for which these strides are exact.
      product.b.line_stride = strides.b_vector / set_.lanes;
      product.b.k_stride = strides.b_step / set_.depth;
      product.b.item_stride = weights->item_stride();
    } else if (blocking.pack_b != nullptr) {
      read_b_packed(strides, set_, blocking.b_stride);
    } else {
      read_b_in_place(strides, set_, product.b);
    }
    // With one block of K, B stays packed from band to band, so they cost nothing.
    if (shares_work_ && blocking.kc >= blocking.k.share) {
      blocking.band =
          round_up(std::max(ceil_div(blocking.m.share, Claims::kPieces), kLeastSharedRows), blocking.mc);
    }
  }

  absl::Status run(const Operands& operands) const override {
    Call call{operands, static_cast<const char*>(operands.a), static_cast<const char*>(operands.b),
              product.k == 0 ? 0 : operands.alpha};
    if (product.swapped) std::swap(call.a, call.b);
    if (weights && product.k > 0) {
      GD_RETURN_IF_ERROR(weights->check(call.b));
      call.b += WeightsLayout::kHeaderBytes;
    }
    const Scratch partials(Scratch::Use::kPartialSums, blocking.partial_bytes);
    std::atomic<bool> out_of_memory = !partials.ok();
    call.partials = partials.data();
    call.out_of_memory = &out_of_memory;
    if (!out_of_memory) shares_work_ ? run_sharing(call) : run_tasks(call);
    if (!out_of_memory && blocking.k.parts > 1) add_partials(call);
    if (out_of_memory) return absl::ResourceExhaustedError("no memory for packing");
    return absl::OkStatus();
  }

 private:
  struct Call {
    Operands operands;
    const char *a, *b;
    double alpha;
    char* partials = nullptr;
    std::atomic<bool>* out_of_memory = nullptr;
    Claims* claims = nullptr;
  };

  // One task's state.
  struct Work {
    const Call& call;
    char* scratch;
    Stage a, b;
    bool fetches = false;  // prefetches and looks ahead, as the schedule says
    bool turns_back = false;
  };

  void run_tasks(const Call& call) const {
    if (blocking.tasks() == 1) return run_task(call, 0);
    workers.run(blocking.tasks(), brief, [this, call](int64_t task) { run_task(call, task); });
  }

  [[gnu::noinline]] void run_sharing(Call call) const {
    Claims claims;
    call.claims = &claims;
    run_tasks(call);
  }

  void run_task(const Call& call, uint32_t task) const {
    const Scratch scratch(Scratch::Use::kPacking, blocking.scratch_bytes);
    if (!scratch.ok()) {
      *call.out_of_memory = true;
      return;
    }
    char* packed_a = scratch.data() + blocking.a_offset + set_.row_header;
    Work work{call, scratch.data(), Stage(blocking.pack_a, product.a, {packed_a, blocking.a_stride}),
              Stage(blocking.pack_b, product.b, {scratch.data(), blocking.b_stride})};
    const Box own(blocking, task);
    work.fetches = (schedule.prefetch != 0 || schedule.lookahead != 0) && product.k > 0 &&
                   (schedule.probe == 0 || !seems_cached(larger_operand(call, own)));
    work.turns_back = overruns_ && !work.fetches && !shares_work_;
    if (!shares_work_) return run_strips(work, own, {0, std::numeric_limits<int64_t>::max()});

    for (int64_t turn = 0; turn < blocking.tasks(); ++turn) {
      const int64_t owner = (task + turn) % blocking.tasks();
      while (const std::optional<uint32_t> piece = call.claims->take(owner, task)) {
        const Box box(blocking, owner);
        const auto boundary = [&](int64_t index) { return ceil_div(box.strips() * index, Claims::kPieces); };
        run_strips(work, box, {boundary(*piece), boundary(*piece + 1)});
      }
    }
  }

  // `strips` may reach past the box's last.
  void run_strips(Work& work, const Box& box, Range strips) const {
    if (strips.size() == 0) return;
    Pass pass = box.first_pass(strips.begin);
    for (bool more = true; more && strips.size() > 0;) {
      Pass next = pass;
      more = box.advance(next);
      if (work.turns_back) pass.item = box.turned_item(product, pass.item);
      compute(work, box, pass, more ? &next : nullptr);
      if (pass.ks.end == box.ks.end) ++strips.begin;
      pass = next;
    }
  }

  const char* a_of(const Call& call, const Pass& pass, int64_t row) const {
    return call.a + product.a.offset(pass.item, row, pass.ks.begin);
  }
  const char* b_of(const Call& call, const Pass& pass) const {
    return call.b + product.b.offset(pass.item, pass.columns.begin, pass.ks.begin);
  }

  Region region_of_b(const Call& call, const Pass& pass) const {
    const char* b = b_of(call, pass);
    const int64_t columns = pass.columns.size(), depth = pass.ks.size();
    return weights ? Region{b, depth * product.b.k_stride, tiling_.strides.b_vector,
                            ceil_div(columns, set_.lanes)}
                   : region_of(product.b, b, columns, depth);
  }

  // Of the box's first item.
  Region larger_operand(const Call& call, const Box& box) const {
    const Pass all{{box.items.begin, box.rows, box.columns}, box.ks};
    if (box.rows.size() * size_of(product.a.type) <= box.columns.size() * size_of(product.b.type))
      return region_of_b(call, all);
    return region_of(product.a, a_of(call, all, box.rows.begin), box.rows.size(), box.ks.size());
  }

  void compute(Work& work, const Box& box, const Pass& pass, const Pass* next) const {
    const Call& call = work.call;
    const bool finishes =
        (blocking.buffered || (into_c_ && product.has_epilogue)) && pass.ks.end == box.ks.end;
    const int64_t depth = pass.ks.size();
    const double beta = pass.ks.begin > box.ks.begin ? 1 : into_c_ ? call.operands.beta : 0;
    const char* b = work.b.prepare(b_of(call, pass), pass.columns.size(), depth);
    const Blocking::Edge& edge = blocking.edge;
    const int64_t edge_columns = pass.columns.end == blocking.n.total ? edge.columns : 0;
    if (edge_columns > 0) {
      edge.pack(call.b + product.b.offset(pass.item, pass.columns.end, pass.ks.begin),
                stored_stride(product.b), edge_columns, depth, work.scratch + edge.offset,
                edge.tiling.strides.b_vector);
    }

    for (int64_t place = pass.rows.begin; place < pass.rows.end; place += blocking.mc) {
      const auto [row, course] =
          work.turns_back ? box.turned_rows(product, pass, place) : std::pair{place, Course::kForward};
      Block block{pass.item, pass.rows.from(row, blocking.mc), pass.columns};
      const Matrix sums = into_c_             ? c_of(call, block)
                          : blocking.buffered ? buffer_of(work, row - pass.rows.begin)
                                              : partial_of(call, box.k_part, block);
      LookaheadBuilder ahead;
      if (schedule.lookahead != 0 && work.fetches) look_ahead(ahead, call, pass, block.rows, next);
      BlockProduct part{.a = work.a.prepare(a_of(call, pass, row), block.rows.size(), depth),
                        .b = b,
                        .c = sums,
                        .rows = block.rows.size(),
                        .columns = block.columns.size(),
                        .depth = depth,
                        .alpha = into_c_ ? call.alpha : 1,
                        .beta = beta,
                        .prefetch = row == pass.rows.begin && work.fetches ? schedule.prefetch : 0,
                        .course = course};
      part.lookahead = ahead.spread_over(tiling_, part);
      tiling_.multiply(part);
      if (edge_columns > 0) {
        const Matrix rest{sums.data + part.columns * size_of(set_.sum_type), sums.stride};
        edge.tiling.multiply(
            {part.a, work.scratch + edge.offset, rest, part.rows, edge_columns, depth, part.alpha, beta});
        block.columns.end += edge_columns;
      }
      if (finishes) finish(call, work.scratch, block, sums, into_c_);
    }
  }

  // What to fetch while these rows are computed: the next block's A and C, and a share of the next pass's B.
  void look_ahead(LookaheadBuilder& ahead, const Call& call, const Pass& pass, Range rows,
                  const Pass* next) const {
    if (const Pass* then = rows.end < pass.rows.end ? &pass : next) {
      const Block block{then->item, then->rows.from(then == next ? then->rows.begin : rows.end, blocking.mc),
                        then->columns};
      const char* a = a_of(call, *then, block.rows.begin);
      if (a != a_of(call, pass, rows.begin) && !stays_in_cache(blocking.m, blocking.k, product.a.type)) {
        ahead.add(region_of(product.a, a, block.rows.size(), then->ks.size()));
      }
      // Whole rows that are only written need no help.
      const bool waits_for_c = call.operands.beta != 0 || blocking.kc < product.k || blocking.nc < product.n;
      const bool same_c = blocking.mc >= blocking.band && then->ks.begin > 0;
      if (into_c_ && waits_for_c && !same_c && !stays_in_cache(blocking.m, blocking.n, product.out_type)) {
        ahead.add({c_of(call, block).data, block.columns.size() * size_of(product.out_type), product.c_row,
                   block.rows.size()});
      }
    }
    if (next != nullptr && b_of(call, *next) != b_of(call, pass) &&
        !stays_in_cache(blocking.k, blocking.n, product.b.type)) {
      ahead.add(region_of_b(call, *next), (rows.begin - pass.rows.begin) / blocking.mc,
                ceil_div(pass.rows.size(), blocking.mc));
    }
  }

  // Whether a task's share of an operand is too small to be worth fetching.
  bool stays_in_cache(const Split& rows, const Split& columns, DType type) const {
    return 1.0 * rows.share * columns.share * blocking.batch.share * size_of(type) <= machine->l2 / 8.0;
  }

  Matrix c_of(const Call& call, const Block& block) const {
    return {static_cast<char*>(call.operands.c) + block.item * product.c_item +
                block.rows.begin * product.c_row + block.columns.begin * size_of(product.out_type),
            product.c_row};
  }

  // Sums that are finished after one block of K need not outlive their rows.
  Matrix buffer_of(const Work& work, int64_t row_in_band) const {
    const int64_t row = blocking.kc < blocking.k.share ? row_in_band : 0;
    return {work.scratch + blocking.sums_offset + row * blocking.sums_stride, blocking.sums_stride};
  }

  Matrix partial_of(const Call& call, int64_t part, const Block& block) const {
    const int64_t row = block.item * product.m + block.rows.begin;
    return {call.partials + part * blocking.partial_part + row * blocking.partial_stride +
                block.columns.begin * size_of(set_.sum_type),
            blocking.partial_stride};
  }

  // `scaled` sums lie in C and have had alpha and beta.
  void finish(const Call& call, char* scratch, Block block, Matrix sums, bool scaled) const {
    if (product.c_transposed) {
      const Matrix turned{scratch + blocking.transposed_offset, blocking.transposed_stride};
      routines_.transpose(sums.data, sums.stride, block.columns.size(), block.rows.size(), turned.data,
                          turned.stride);
      sums = turned;
      std::swap(block.rows, block.columns);
    }
    const Matrix c = c_of(call, block);
    Finish f{.sums = sums.data,
             .sums_row = sums.stride,
             .c = c.data,
             .c_row = c.stride,
             .rows = block.rows.size(),
             .columns = block.columns.size(),
             .alpha = scaled ? 1 : call.alpha,
             .beta = scaled ? 0 : call.operands.beta,
             .activation = product.activation};

    // The caller's rows are our columns if a column of C is being treated as a row.
    const bool flipped = product.swapped && !product.c_transposed;
    const int64_t row = (flipped ? block.columns : block.rows).begin;
    const int64_t column = (flipped ? block.rows : block.columns).begin;
    const auto* bias = static_cast<const char*>(call.operands.bias);
    if (product.bias == Bias::kRow) f.row_bias = bias + row * size_of(product.out_type);
    if (product.bias == Bias::kColumn) f.column_bias = bias + column * size_of(product.out_type);
    if (product.row_scale) f.row_scale = call.operands.row_scale + row;
    if (product.column_scale) f.column_scale = call.operands.column_scale + column;
    if (flipped) {
      std::swap(f.row_bias, f.column_bias);
      std::swap(f.row_scale, f.column_scale);
    }
    routines_.finish[static_cast<int>(product.out_type)](f);
  }

  // Adds the parts of a split K in a fixed order, so the result does not depend on which ended first.
  void add_partials(const Call& call) const {
    const Scratch scratch(Scratch::Use::kPacking, product.c_transposed ? blocking.scratch_bytes : 0);
    if (!scratch.ok()) {
      *call.out_of_memory = true;
      return;
    }
    const Range rows{0, product.m}, columns{0, product.n};
    for (int64_t item = 0; item < product.batch; ++item) {
      for (int64_t row = 0; row < product.m; row += blocking.mc) {
        for (int64_t column = 0; column < product.n; column += blocking.nc) {
          const Block block{item, rows.from(row, blocking.mc), columns.from(column, blocking.nc)};
          const Matrix total = partial_of(call, 0, block);
          for (int64_t part = 1; part < blocking.k.parts; ++part) {
            routines_.finish[static_cast<int>(set_.sum_type)](
                {partial_of(call, part, block).data, total.stride, total.data, total.stride,
                 block.rows.size(), block.columns.size(), /*alpha=*/1, /*beta=*/1});
          }
          finish(call, scratch.data(), block, total, /*scaled=*/false);
        }
      }
    }
  }

  const KernelSet& set_;
  const SumRoutines& routines_;
  const bool into_c_ = !blocking.buffered && blocking.k.parts == 1;  // the kernels write C itself
  // Tasks would spend much of their time waiting for lines of C that their neighbours have fetched.
  const bool overruns_ = into_c_ && blocking.tasks() > 1 && has_short_tiles(set_, product);
  // Where there are more tasks than threads, they even things out already.
  const bool shares_work_ = lengthy && blocking.tasks() <= std::min(workers.threads, Claims::kMostTasks);
  Tiling tiling_;
};

}  // namespace

std::unique_ptr<Plan> make_blocked_plan(const PlanBasis& basis) {
  return std::make_unique<BlockedPlan>(basis);
}

}  // namespace gd::cpu
