// A task owns a box of the product, and packs what it needs into its own memory, so tasks never wait for each
// other. Within the box, a kc x nc block of B stays in L2 while the rows of A go by, mc at a time.
#include "backends/cpu/blocked_plan.h"

#include <atomic>
#include <utility>

#include "backends/cpu/scratch.h"
#include "core/status.h"

namespace gd::cpu {
namespace {

struct Matrix {
  char* data;
  int64_t stride;
};

// A part of one item's C.
struct Block {
  int64_t item;
  Range rows, columns;
};

Range step(int64_t begin, int64_t size, Range within) { return {begin, std::min(begin + size, within.end)}; }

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
      : PlanBasis(basis), set_(*blocking.set), routines_(machine->routines(set_.sum_type)) {
    blocking.pack_a != nullptr ? read_a_packed(sweep_, set_, blocking.a_stride)
                               : read_a_in_place(sweep_, set_, product.a);

    if (weights) {
      read_b_packed(sweep_, set_, weights->panel_stride());
      // Blocks begin at whole panels and steps, for which these strides are exact.
      product.b.line_stride = sweep_.b_vector / set_.lanes;
      product.b.k_stride = sweep_.b_step / set_.depth;
      product.b.item_stride = weights->item_stride();
    } else if (blocking.pack_b != nullptr) {
      read_b_packed(sweep_, set_, blocking.b_stride);
    } else {
      read_b_in_place(sweep_, set_, product.b);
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
    if (blocking.tasks() == 1) {
      run_task(call, 0);
    } else if (!out_of_memory) {
      workers.run(blocking.tasks(), brief, [this, call](int64_t task) { run_task(call, task); });
    }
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
  };

  // One task's state.
  struct Work {
    const Call& call;
    char* scratch;
    Stage a, b;
    int64_t k_part;
  };

  void run_task(const Call& call, uint32_t task) const {
    const Scratch scratch(Scratch::Use::kPacking, blocking.scratch_bytes);
    if (!scratch.ok()) {
      *call.out_of_memory = true;
      return;
    }
    const auto next_index = [&](const Split& split) -> int64_t {
      if (split.parts == 1) return 0;
      const auto parts = static_cast<uint32_t>(split.parts);
      return std::exchange(task, task / parts) % parts;
    };
    const Range rows = blocking.m.part(next_index(blocking.m));
    const Range columns = blocking.n.part(next_index(blocking.n));
    char* packed_a = scratch.data() + blocking.a_offset + set_.row_header;
    Work work{call, scratch.data(), Stage(blocking.pack_a, product.a, {packed_a, blocking.a_stride}),
              Stage(blocking.pack_b, product.b, {scratch.data(), blocking.b_stride}), next_index(blocking.k)};
    const Range items = blocking.batch.part(task);

    for (int64_t item = items.begin; item < items.end; ++item) {
      for (int64_t row = rows.begin; row < rows.end; row += blocking.band) {
        for (int64_t column = columns.begin; column < columns.end; column += blocking.nc) {
          compute(work, {item, step(row, blocking.band, rows), step(column, blocking.nc, columns)});
        }
      }
    }
  }

  // All of this task's K, for a band of rows and a block of columns.
  void compute(Work& work, const Block& band) const {
    const Call& call = work.call;
    const Range ks = blocking.k.part(work.k_part);
    const bool into_c = !blocking.buffered && blocking.k.parts == 1;
    const bool finishes = blocking.buffered || (into_c && product.has_epilogue);
    const auto at = [&](const char* base, const Factor& factor, int64_t line, int64_t k) {
      return base + band.item * factor.item_stride + line * factor.line_stride + k * factor.k_stride;
    };

    int64_t k = ks.begin;
    do {  // once even if K is 0, to scale C
      const int64_t depth = step(k, blocking.kc, ks).size();
      const double beta = k > ks.begin ? 1 : into_c ? call.operands.beta : 0;
      const char* b =
          work.b.prepare(at(call.b, product.b, band.columns.begin, k), band.columns.size(), depth);
      for (int64_t row = band.rows.begin; row < band.rows.end; row += blocking.mc) {
        const Block block{band.item, step(row, blocking.mc, band.rows), band.columns};
        const char* a = work.a.prepare(at(call.a, product.a, row, k), block.rows.size(), depth);
        const Matrix sums = into_c              ? c_of(call, block)
                            : blocking.buffered ? buffer_of(work, row - band.rows.begin)
                                                : partial_of(call, work.k_part, block);
        multiply(a, b, sums, block, depth, into_c ? call.alpha : 1, beta,
                 /*prefetch=*/row == band.rows.begin ? schedule.prefetch : 0);
        if (finishes && k + depth == ks.end) finish(call, work.scratch, block, sums, into_c);
      }
      k += blocking.kc;
    } while (k < ks.end);
  }

  // Covers a block with tiles. Unless rows are few, only those that read B first prefetch it.
  // Order 0 keeps a tile's rows of A while B goes by; order 1 does the opposite.
  void multiply(const char* a, const char* b, Matrix c, const Block& block, int64_t depth, double alpha,
                double beta, int64_t prefetch) const {
    const int64_t mr = blocking.mr, nr = blocking.nr, rows = block.rows.size();
    const int64_t sum_bytes = size_of(set_.sum_type), b_column = sweep_.b_vector / set_.lanes;
    Sweep sweep = sweep_;
    sweep.k = depth;
    sweep.c_row = c.stride;
    const auto run_tiles = [&](int64_t row, int64_t height, int64_t column, int vectors, int64_t tiles) {
      sweep.b_ahead = row == 0 || rows <= kFewRows ? prefetch : 0;
      set_.tiles[height - 1][vectors - 1](sweep, tiles, a + row * sweep.a_row, b + column * b_column,
                                          c.data + row * c.stride + column * sum_bytes, alpha, beta);
    };

    if (schedule.order == 0 || rows <= mr) {
      sweep.b_next = nr * b_column;
      sweep.c_next = nr * sum_bytes;
      for (int64_t row = 0; row < rows; row += mr) {
        for_each_column_run(set_, mr, nr, block.columns.size(),
                            [&](int64_t column, int64_t tiles, int vectors, int lanes) {
                              sweep.last_lanes = lanes;
                              run_tiles(row, std::min(mr, rows - row), column, vectors, tiles);
                            });
      }
    } else {
      sweep.a_next = mr * sweep.a_row;
      sweep.c_next = mr * c.stride;
      const int64_t whole = rows / mr, rest = rows % mr, leading = prefetch != 0 && rows > kFewRows ? 1 : 0;
      for_each_column_run(set_, mr, nr, block.columns.size(),
                          [&](int64_t column, int64_t tiles, int vectors, int lanes) {
                            sweep.last_lanes = lanes;
                            for (; tiles > 0; --tiles, column += nr) {
                              if (leading > 0) run_tiles(0, mr, column, vectors, leading);
                              if (whole > leading)
                                run_tiles(leading * mr, mr, column, vectors, whole - leading);
                              if (rest > 0) run_tiles(rows - rest, rest, column, vectors, 1);
                            }
                          });
    }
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
    const int64_t row = (part * product.batch + block.item) * product.m + block.rows.begin;
    return {call.partials + row * blocking.partial_stride + block.columns.begin * size_of(set_.sum_type),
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
          const Block block{item, step(row, blocking.mc, rows), step(column, blocking.nc, columns)};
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
  Sweep sweep_{};
};

}  // namespace

std::unique_ptr<Plan> make_blocked_plan(const PlanBasis& basis) {
  return std::make_unique<BlockedPlan>(basis);
}

}  // namespace gd::cpu
