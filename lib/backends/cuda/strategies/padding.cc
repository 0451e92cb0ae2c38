#include "backends/cuda/strategies/padding.h"

#include <algorithm>

#include "backends/cuda/method.h"
#include "core/arithmetic.h"

namespace gd::cuda {
namespace {

// Cuts fall on whole tiles, unless K is so long that only narrower panels fit.
constexpr int64_t kCuts[] = {256, kFullAlignment};

// Gives an operand of `rows` by `columns` its strides in scratch, and returns its bytes.
int64_t place_in_scratch(int64_t rows, int64_t columns, DType type, int64_t batch, bool broadcast,
                         int64_t& ld, int64_t& batch_stride, int& alignment) {
  // Long rows start on a cache line.
  const int64_t row_bytes = columns * size_of(type);
  ld = round_up(row_bytes, row_bytes >= 512 ? 128 : kFullAlignment) / size_of(type);
  batch_stride = broadcast ? 0 : rows * ld;
  alignment = kFullAlignment;
  return round_up((broadcast ? 1 : batch) * rows * ld * size_of(type), kWorkspaceAlignment);
}

int64_t largest_scratch(const Call& call, const Extent& full, const PaddingRules& rules) {
  int64_t bytes = 0;
  for (const PanelKind& kind : panel_kinds(call.problem, full)) {
    bytes = std::max(bytes, pad_panel(call, kind.extent, rules).scratch_bytes());
  }
  return bytes;
}

}  // namespace

Panel pad_panel(const Call& call, const Extent& extent, const PaddingRules& rules) {
  Panel panel{call, call};
  Problem& outer = panel.outer.problem;
  outer.batch = extent.batch;
  outer.m = extent.m;
  outer.n = extent.n;
  Call& inner = panel.inner = panel.outer;
  Problem& p = inner.problem;
  Strides& s = inner.strides;

  // The 8-bit tensor cores take only inputs that are stored along K.
  if (call.input_size() == 1) p.trans_a = false, p.trans_b = true;
  if (rules.whole_rows) {
    const int unit = kFullAlignment / call.input_size();
    p.n = round_up(p.n, unit);
    if (p.trans_a) p.m = round_up(p.m, unit);
    if (!p.trans_a || p.trans_b) p.k = round_up(p.k, unit);
  }

  if (call.align_a < kFullAlignment || p.m != outer.m || p.k != outer.k || p.trans_a != outer.trans_a) {
    panel.a_bytes = place_in_scratch(p.trans_a ? p.k : p.m, p.trans_a ? p.m : p.k, p.a_type, p.batch,
                                     s.batch_a == 0, s.lda, s.batch_a, inner.align_a);
  }
  if (call.align_b < kFullAlignment || p.n != outer.n || p.k != outer.k || p.trans_b != outer.trans_b) {
    panel.b_bytes = place_in_scratch(p.trans_b ? p.n : p.k, p.trans_b ? p.k : p.n, p.b_type, p.batch,
                                     s.batch_b == 0, s.ldb, s.batch_b, inner.align_b);
  }

  // A fused epilogue would read the bias and the scales past their ends if C has grown.
  const bool grown = p.m != outer.m || p.n != outer.n;
  Call on_scratch = inner;
  on_scratch.align_c = kFullAlignment;
  if (!rules.fuses(on_scratch) || (grown && (p.bias != Bias::kNone || p.row_scale || p.column_scale))) {
    panel.result = Panel::Result::kFinished;
    p.out_type = sum_type(outer);
    p.bias = Bias::kNone;
    p.activation = Activation::kNone;
    p.reads_c = p.row_scale = p.column_scale = false;
    inner.vectors_aligned = true;
  } else if (grown || (rules.whole_rows && call.align_c < kFullAlignment)) {
    panel.result = Panel::Result::kCopied;
  }
  if (panel.result != Panel::Result::kInPlace) {
    panel.c_bytes =
        place_in_scratch(p.m, p.n, p.out_type, p.batch, p.batch == 1, s.ldc, s.batch_c, inner.align_c);
  }
  return panel;
}

std::vector<PanelKind> panel_kinds(const Problem& p, const Extent& full) {
  std::vector<PanelKind> kinds;
  // Items are cut only when they are taken one at a time, so the batch and M are never both ragged.
  const int64_t whole = p.batch / full.batch * (p.m / full.m);
  const int64_t all = ceil_div(p.batch, full.batch) * ceil_div(p.m, full.m);
  const auto last = [](int64_t size, int64_t step) { return (size - 1) % step + 1; };
  for (int kind = 0; kind < kPanelKinds; ++kind) {
    Extent extent = full;
    if (kind % 2 == 1) extent.batch = last(p.batch, full.batch), extent.m = last(p.m, full.m);
    if (kind >= 2) extent.n = last(p.n, full.n);
    const int64_t count =
        (kind % 2 == 0 ? whole : all - whole) * (kind < 2 ? p.n / full.n : ceil_div(p.n % full.n, full.n));
    if (count > 0) kinds.push_back({kind, extent, count});
  }
  return kinds;
}

std::optional<Extent> choose_panels(const Call& call, const PaddingRules& rules, int64_t bytes) {
  const Problem& p = call.problem;
  Extent full{p.batch, p.m, p.n};
  Extent cuts{1, 1, 1};
  // More cuts by a fraction at a time: panels stay even, and the loop short.
  const auto cut = [](int64_t size, int64_t unit, int64_t& count) {
    count += count / 4 + 1;
    return std::min(size, round_up(ceil_div(size, count), unit));
  };
  for (const int64_t unit : kCuts) {
    while (true) {
      if (largest_scratch(call, full, rules) <= bytes) return full;
      // Cutting M does nothing for a panel that copies only B, and the other way round.
      const Panel panel = pad_panel(call, full, rules);
      const int64_t by_m = full.m > unit ? panel.a_bytes + panel.c_bytes + full.m : 0;
      const int64_t by_n = full.n > unit ? panel.b_bytes + panel.c_bytes + full.n : 0;
      if (full.batch > 1) {
        full.batch = cut(p.batch, 1, cuts.batch);
      } else if (by_m > by_n) {
        full.m = cut(p.m, unit, cuts.m);
      } else if (by_n > 0) {
        full.n = cut(p.n, unit, cuts.n);
      } else {
        break;
      }
    }
  }
  return std::nullopt;
}

}  // namespace gd::cuda
