// Plans how a call is cut into panels, and which operands of a panel are copied to aligned scratch.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "backends/cuda/call.h"

namespace gd::cuda {

// What the kernel that runs on the padded operands needs.
struct PaddingRules {
  // It is slow on a misaligned C too, and on sizes that are not whole 16 bytes along a stored row.
  bool whole_rows = false;
  // Whether it can apply the call's epilogue and give its type of output. If not, it leaves plain sums.
  std::function<bool(const Call&)> fuses = [](const Call&) { return true; };
};

// The part of a call that is padded and multiplied at once.
struct Panel {
  enum class Result : uint8_t { kInPlace, kCopied, kFinished };

  Call outer;  // on the caller's memory
  Call inner;  // what the kernel sees
  // Scratch for each operand; 0 where the kernel works on the caller's memory.
  int64_t a_bytes = 0;
  int64_t b_bytes = 0;
  int64_t c_bytes = 0;
  Result result = Result::kInPlace;

  int64_t scratch_bytes() const { return a_bytes + b_bytes + c_bytes; }
};

struct Extent {
  int64_t batch, m, n;
};

Panel pad_panel(const Call& call, const Extent& extent, const PaddingRules& rules);

// The largest panels whose scratch fits in `bytes`; none if even the smallest does not. K is never cut, so
// that sums are rounded once. Cuts fall on multiples of 16, so that only the last panel has a ragged edge:
// an odd N is in effect peeled off, and the rest of an aligned B is not copied.
std::optional<Extent> choose_panels(const Call& call, const PaddingRules& rules, int64_t bytes);

// A call has at most four kinds of panel: full ones, and those at the end of the batch or of M, and of N.
inline constexpr int kPanelKinds = 4;

struct PanelKind {
  int index;
  Extent extent;
  int64_t count;
};

// Those that occur, the full one first.
std::vector<PanelKind> panel_kinds(const Problem& problem, const Extent& full);

// The index of the kind of the panel whose corner is at this item, row and column.
inline int panel_kind(const Problem& p, const Extent& full, const Extent& corner) {
  return (corner.batch + full.batch > p.batch || corner.m + full.m > p.m ? 1 : 0) +
         (corner.n + full.n > p.n ? 2 : 0);
}

}  // namespace gd::cuda
