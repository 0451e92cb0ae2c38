// Moving 16 bytes at any address, at nearly the speed of an aligned access.
#pragma once

#include "backends/cuda/kernels/elements.cuh"

namespace gd::cuda {

// Bytes `shift` to `shift` + 15 of 32, for a shift under 16.
GD_DEVICE uint4 window(const uint4& low, const uint4& high, int shift) {
  uint32_t words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
  // Selections with fixed indices, which keep the words in registers.
#pragma unroll
  for (int i = 0; i < 6; ++i) words[i] = (shift & 8) != 0 ? words[i + 2] : words[i];
#pragma unroll
  for (int i = 0; i < 5; ++i) words[i] = (shift & 4) != 0 ? words[i + 1] : words[i];
#pragma unroll
  for (int i = 0; i < 4; ++i) words[i] = __funnelshift_r(words[i], words[i + 1], shift % 4 * 8);
  return {words[0], words[1], words[2], words[3]};
}

// Stores those of 16 bytes that lie from `begin` to `end`, both even. If that is all, `to` must be aligned.
GD_DEVICE void store_within(char* to, const uint4& bytes, int begin, int end) {
  if (begin <= 0 && end >= 16) {
    store_vector(to, bytes);
  } else if (begin < 16 && end > 0) {
    const auto pairs = same_bits<Run<uint16_t, 8>>(bytes);
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      if (2 * i >= begin && 2 * i < end) reinterpret_cast<uint16_t*>(to)[i] = pairs.at[i];
    }
  }
}

// The first and last addresses at which an aligned 16-byte load stays inside an operand.
struct SafeLoads {
  GD_DEVICE SafeLoads(const char* begin, int64_t bytes)
      : first(reinterpret_cast<intptr_t>(begin)), last(first + bytes - 16) {}

  intptr_t first;
  intptr_t last;
};

// Split in two, so that a thread can have several reads in flight before it uses the first.
class UnalignedRead {
 public:
  // Only the first `valid` bytes are wanted; the others come out as zero.
  GD_DEVICE void start(const char* address, int valid, const SafeLoads& safe) {
    valid_ = valid;
    shift_ = misalignment(address, 16);
    low_ = high_ = uint4{};
    if (valid == 0) return;
    const intptr_t aligned = reinterpret_cast<intptr_t>(address) - shift_;
    if (aligned >= safe.first && aligned + 16 <= safe.last) {
      low_ = *reinterpret_cast<const uint4*>(address - shift_);
      if (shift_ != 0) high_ = *reinterpret_cast<const uint4*>(address - shift_ + 16);
      return;
    }
    // The operand's own first or last bytes.
    shift_ = 0;
#pragma unroll 1
    for (int i = valid - 1; i >= 0; --i) {
      low_ = {low_.x << 8 | static_cast<uint8_t>(address[i]), __funnelshift_r(low_.x, low_.y, 24),
              __funnelshift_r(low_.y, low_.z, 24), __funnelshift_r(low_.z, low_.w, 24)};
    }
  }

  GD_DEVICE uint4 finish() const {
    auto words = same_bits<Run<uint32_t, 4>>(window(low_, high_, shift_));
    if (valid_ < 16) {
#pragma unroll
      for (int i = 0; i < 4; ++i) words.at[i] &= (uint64_t{1} << 8 * count_before(valid_, 4 * i, 4)) - 1;
    }
    return same_bits<uint4>(words);
  }

 private:
  uint4 low_;
  uint4 high_;
  int shift_;
  int valid_;
};

}  // namespace gd::cuda
