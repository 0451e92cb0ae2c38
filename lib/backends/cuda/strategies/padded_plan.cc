#include "backends/cuda/strategies/padded_plan.h"

#include <algorithm>
#include <optional>

#include "backends/cuda/strategies/finisher.h"
#include "core/arithmetic.h"

namespace gd::cuda {
namespace {

ByteMatrix stored(const Input& input, int64_t k, int size) {
  return {nullptr, input.along_k ? input.side : k, (input.along_k ? k : input.side) * size, input.row_pitch,
          input.item_pitch};
}

ByteMatrix stored_c(const Call& call) {
  const int size = size_of(call.problem.out_type);
  return {nullptr, call.problem.m, call.problem.n * size, call.strides.ldc * size,
          call.strides.batch_c * size};
}

// Panels hold at most a few hundred megabytes, so all counts fit the kernel's 31 bits.
Repack make_repack(const ByteMatrix& from, const ByteMatrix& to, int64_t batch, bool transpose,
                   int to_alignment) {
  const int64_t items = to.item_pitch == 0 ? 1 : batch;
  const int64_t rows = transpose ? ceil_div(to.rows, kTransposeTile) : to.rows;
  // A misaligned row may straddle one more chunk.
  const int64_t per_row =
      ceil_div(to.row_bytes + kFullAlignment - to_alignment, transpose ? kTransposeTile : 16);
  const int64_t pieces = items * rows * per_row;
  const int64_t blocks = transpose ? pieces : ceil_div(pieces, kRepackThreads * kRepackChunksPerThread);
  return {from,
          to,
          transpose,
          static_cast<uint32_t>(blocks),
          static_cast<uint32_t>(pieces),
          Divisor(per_row),
          Divisor(rows),
          items};
}

Repack repack_input(const Panel& panel, Input Product::*which) {
  const Product outer = make_product(panel.outer), inner = make_product(panel.inner);
  const int size = panel.outer.input_size();
  return make_repack(stored(outer.*which, outer.k, size), stored(inner.*which, inner.k, size), outer.batch,
                     (outer.*which).along_k != (inner.*which).along_k, kFullAlignment);
}

Repack with_pointers(Repack job, const void* from, void* to) {
  job.from.data = static_cast<char*>(const_cast<void*>(from));
  job.to.data = static_cast<char*>(to);
  return job;
}

// One kind of panel, ready to run.
struct Step {
  Panel panel;
  std::unique_ptr<Plan> inner;
  Repack a_in, b_in, c_in, c_out;
  std::optional<Finisher> finisher;
};

absl::StatusOr<Step> make_step(const Gpu& gpu, const Panel& panel, std::unique_ptr<Plan> inner) {
  Step step{panel, std::move(inner), repack_input(panel, &Product::a), repack_input(panel, &Product::b)};
  const int64_t batch = panel.outer.problem.batch;
  step.c_in = make_repack(stored_c(panel.outer), stored_c(panel.inner), batch, false, kFullAlignment);
  step.c_out = make_repack(stored_c(panel.inner), stored_c(panel.outer), batch, false, panel.outer.align_c);
  if (panel.result == Panel::Result::kFinished) {
    const Strides& sums = panel.inner.strides;
    GD_ASSIGN_OR_RETURN(step.finisher, Finisher::create(gpu, panel.outer, 1, sums.ldc, sums.batch_c));
  }
  return step;
}

class PaddedPlan : public Plan {
 public:
  using Steps = std::array<std::optional<Step>, kPanelKinds>;

  PaddedPlan(const Call& call, const Extent& full, const Launcher<RepackArguments>& repack, Steps steps)
      : call_(call), product_(make_product(call)), full_(full), repack_(repack), steps_(std::move(steps)) {
    for (const std::optional<Step>& step : steps_) {
      if (!step) continue;
      workspace_bytes_ =
          std::max(workspace_bytes_, step->panel.scratch_bytes() + step->inner->workspace_bytes());
    }
  }

  size_t workspace_bytes() const override { return workspace_bytes_; }

  absl::Status run(const Operands& operands) const override {
    const Problem& p = call_.problem;
    Scratch scratch;
    Extent corner{};
    for (corner.batch = 0; corner.batch < p.batch; corner.batch += full_.batch) {
      for (corner.n = 0; corner.n < p.n; corner.n += full_.n) {
        for (corner.m = 0; corner.m < p.m; corner.m += full_.m) {
          GD_RETURN_IF_ERROR(run_panel(*steps_[panel_kind(p, full_, corner)], at(corner, operands), scratch));
        }
      }
    }
    return absl::OkStatus();
  }

 private:
  // What the last panel left in the workspace, so that an input which stays the same is copied once.
  struct Scratch {
    const Step* step = nullptr;
    const void* a = nullptr;
    const void* b = nullptr;
  };

  Operands at(const Extent& corner, Operands operands) const {
    const Problem& p = call_.problem;
    const auto move = [&](const void* data, const Input& input, int64_t place) {
      return static_cast<const char*>(data) + corner.batch * input.item_pitch +
             place * (input.along_k ? input.row_pitch : call_.input_size());
    };
    operands.a = move(operands.a, product_.a, corner.m);
    operands.b = move(operands.b, product_.b, corner.n);
    const int size = size_of(p.out_type);
    operands.c = static_cast<char*>(operands.c) +
                 (corner.batch * call_.strides.batch_c + corner.m * call_.strides.ldc + corner.n) * size;
    if (p.bias != Bias::kNone) {
      operands.bias =
          static_cast<const char*>(operands.bias) + (p.bias == Bias::kRow ? corner.m : corner.n) * size;
    }
    if (p.row_scale) operands.row_scale += corner.m;
    if (p.column_scale) operands.column_scale += corner.n;
    return operands;
  }

  absl::Status repack(const Repack& first, const Repack& second, void* stream) const {
    const Grid grid{first.blocks + second.blocks, kRepackThreads, kTransposeTile * kTransposeTile};
    return grid.blocks == 0 ? absl::OkStatus() : repack_(grid, {{first, second}}, stream);
  }

  absl::Status run_panel(const Step& step, const Operands& outer, Scratch& scratch) const {
    const Panel& panel = step.panel;
    char* a = static_cast<char*>(outer.workspace);
    char* b = a + panel.a_bytes;
    char* c = b + panel.b_bytes;
    const bool copy_a = panel.a_bytes > 0 && (scratch.step != &step || scratch.a != outer.a);
    const bool copy_b = panel.b_bytes > 0 && (scratch.step != &step || scratch.b != outer.b);
    scratch = {&step, outer.a, outer.b};
    GD_RETURN_IF_ERROR(repack(copy_a ? with_pointers(step.a_in, outer.a, a) : Repack{},
                              copy_b ? with_pointers(step.b_in, outer.b, b) : Repack{}, outer.stream));

    Operands inner = outer;
    if (panel.a_bytes > 0) inner.a = a;
    if (panel.b_bytes > 0) inner.b = b;
    if (panel.c_bytes > 0) inner.c = c;
    inner.workspace = c + panel.c_bytes;
    inner.workspace_bytes = step.inner->workspace_bytes();
    if (panel.result == Panel::Result::kInPlace) return step.inner->run(inner);
    if (panel.result == Panel::Result::kFinished) {
      inner.alpha = 1;
      inner.beta = 0;
      GD_RETURN_IF_ERROR(step.inner->run(inner));
      return step.finisher->run(outer, c);
    }
    if (outer.beta != 0) GD_RETURN_IF_ERROR(repack(with_pointers(step.c_in, outer.c, c), {}, outer.stream));
    GD_RETURN_IF_ERROR(step.inner->run(inner));
    return repack(with_pointers(step.c_out, c, outer.c), {}, outer.stream);
  }

  Call call_;
  Product product_;
  Extent full_;
  Launcher<RepackArguments> repack_;
  Steps steps_;
  size_t workspace_bytes_ = 0;
};

}  // namespace

PlanOrError make_padded_plan(const Gpu& gpu, const Call& call, const PaddingRules& rules, const Extent& full,
                             const std::function<PlanOrError(const Call&)>& plan_inner) {
  GD_ASSIGN_OR_RETURN(const auto repack, Launcher<RepackArguments>::load(gpu, repack_kernel()));
  PaddedPlan::Steps steps;
  for (const PanelKind& kind : panel_kinds(call.problem, full)) {
    const Panel panel = pad_panel(call, kind.extent, rules);
    GD_ASSIGN_OR_RETURN(std::unique_ptr<Plan> inner, plan_inner(panel.inner));
    GD_ASSIGN_OR_RETURN(steps[kind.index], make_step(gpu, panel, std::move(inner)));
  }
  return std::make_unique<PaddedPlan>(call, full, repack, std::move(steps));
}

}  // namespace gd::cuda
