#include "dispatch/footprint.h"

#include <algorithm>
#include <utility>

namespace gd {
namespace {

// The whole numbers from `first` to `last`.
struct Range {
  int64_t first;
  int64_t last;

  bool empty() const { return first > last; }
};

int64_t floor_div(int64_t value, int64_t step) { return value / step - (value % step < 0 ? 1 : 0); }

// Those i in `range` for which `width` bytes at i * step meet `other_width` bytes at `offset`.
Range meeting(Range range, int64_t step, int64_t width, int64_t offset, int64_t other_width) {
  return {std::max(range.first, floor_div(offset - width, step) + 1),
          std::min(range.last, floor_div(offset + other_width - 1, step))};
}

}  // namespace

Footprint::Footprint(int64_t width, Axis first, Axis second) : width_(width), inner_(first), outer_(second) {
  for (Axis* axis : {&inner_, &outer_}) {
    if (axis->count == 1 || axis->step == 0) *axis = {.count = 1, .step = 1};
  }
  if (inner_.count == 1 || (outer_.count > 1 && inner_.step > outer_.step)) std::swap(inner_, outer_);
  span_ = (outer_.count - 1) * outer_.step + slice_span();
}

bool Footprint::overlaps_itself() const {
  if (inner_.count > 1 && inner_.step < width_) return true;
  for (int64_t i = 1; i < outer_.count && i * outer_.step < slice_span(); ++i) {
    if (slices_meet(*this, i * outer_.step)) return true;
  }
  return false;
}

bool Footprint::runs_meet(const Footprint& other, int64_t offset) const {
  if (empty() || other.empty()) return false;
  for (int64_t j = 0; j < other.outer_.count; ++j, offset += other.outer_.step) {
    const Range near = meeting({0, outer_.count - 1}, outer_.step, slice_span(), offset, other.slice_span());
    for (int64_t i = near.first; i <= near.last; ++i) {
      if (slices_meet(other, offset - i * outer_.step)) return true;
    }
  }
  return false;
}

bool Footprint::slices_meet(const Footprint& other, int64_t offset) const {
  // With equal steps, as in blocks of one matrix, only the difference of the two indices matters.
  if (inner_.step == other.inner_.step) {
    return !meeting({1 - other.inner_.count, inner_.count - 1}, inner_.step, width_, offset, other.width_)
                .empty();
  }
  for (int64_t j = 0; j < other.inner_.count; ++j, offset += other.inner_.step) {
    if (!meeting({0, inner_.count - 1}, inner_.step, width_, offset, other.width_).empty()) return true;
  }
  return false;
}

}  // namespace gd
