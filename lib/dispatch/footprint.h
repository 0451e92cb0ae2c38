// Which bytes a view covers, and whether two views share one.
#pragma once

#include <cstdint>

namespace gd {

// Runs of `width` bytes, repeated along two axes: the stored rows and the batch, in either order.
class Footprint {
 public:
  struct Axis {
    int64_t count = 1;
    int64_t step = 0;  // in bytes, and not negative
  };

  // Covers nothing.
  Footprint() = default;
  // The width and the counts are at least 1.
  Footprint(int64_t width, Axis first, Axis second);

  bool empty() const { return span_ == 0; }
  int64_t span() const { return span_; }
  bool overlaps_itself() const;

  // Exact, so that blocks of one matrix pass. Separate buffers cost one comparison.
  bool overlaps(const void* data, const Footprint& other, const void* other_data) const {
    const auto offset =
        static_cast<int64_t>(reinterpret_cast<uintptr_t>(other_data) - reinterpret_cast<uintptr_t>(data));
    // -other.span_ < offset < span_
    const bool spans_meet =
        static_cast<uint64_t>(offset) + other.span_ - 1 < static_cast<uint64_t>(span_ + other.span_ - 1);
    return spans_meet && runs_meet(other, offset);
  }

 private:
  // `offset` is how far the other begins after this one. A slice is one step of the outer axis.
  bool runs_meet(const Footprint& other, int64_t offset) const;
  bool slices_meet(const Footprint& other, int64_t offset) const;
  int64_t slice_span() const { return (inner_.count - 1) * inner_.step + width_; }

  int64_t span_ = 0;  // from the first byte to the last
  int64_t width_ = 0;
  Axis inner_;
  Axis outer_;  // has the longer step, unless its count is 1
};

}  // namespace gd
