// Stands in for the kernels' header of the same name. Copies and multiplications happen at once.
#pragma once

#include <cuda.h>

#include "backends/cuda/kernels/instructions.cuh"

namespace gd::cuda {

// An address in the cluster's shared memory has the block's rank, plus one, in its top byte; or 0 for its
// own.
inline char* locate(uint32_t address) {
  return (address >> 24 == 0 ? shared_memory() : emulator::shared_memory((address >> 24) - 1)) +
         address % (1 << 24);
}

inline uint32_t in_block(int rank, uint32_t own) { return own | (rank + 1) << 24; }

inline bool is_elected() {
  emulator::sync_warp();
  return threadIdx.x % 32 == 0;
}

using Barrier = uint32_t;

struct BarrierState {
  int16_t arrivals;
  int16_t pending;
  int32_t bytes : 31;
  uint32_t phase : 1;

  void count(int arrived, int more_bytes) {
    pending -= arrived;
    bytes += more_bytes;
    if (pending < 0) emulator::fault("too many arrivals at a barrier");
    if (pending != 0 || bytes != 0) return;
    pending = arrivals;
    phase ^= 1;
  }
};
static_assert(sizeof(BarrierState) == 8);

inline BarrierState& state(Barrier barrier) { return *reinterpret_cast<BarrierState*>(locate(barrier)); }

inline void initialise(Barrier barrier, int16_t arrivals) { state(barrier) = {arrivals, arrivals, 0, 0}; }
inline void arrive(Barrier barrier) { state(barrier).count(1, 0); }
inline void arrive_expecting(Barrier barrier, int bytes) { state(barrier).count(1, bytes); }
inline void hold_for_copies(Barrier /*barrier*/) {}
inline void fence_async_units() {}
inline void publish_barriers() {}

inline void await_phase(Barrier barrier, int parity) {
  emulator::wait_until([&own = state(barrier), parity] { return own.phase != parity; });
}

// The 128-byte swizzle, as the hardware applies it to addresses in shared memory.
inline char* swizzled(uint32_t address) { return shared_memory() + (address ^ (address >> 7) % 8 << 4); }

inline void prefetch_map(const CUtensorMap* /*map*/) {}
inline void prefetch_box(const CUtensorMap* /*map*/, int /*x*/, int /*y*/, int /*z*/) {}

// The emulated Gpu stores the Tensor itself in the map.
inline void copy_box(uint32_t to, const CUtensorMap* map, uint64_t x, uint64_t y, uint64_t z,
                     Barrier landed) {
  const auto& tensor = *reinterpret_cast<const Tensor*>(map);
  require_alignment(to, 1024);
  for (uint32_t row = 0; row < tensor.box_rows; ++row) {
    for (uint32_t i = 0; i < 64; ++i) {
      char* element = swizzled(to + row * 128 + i * 2);
      std::memset(element, 0, 2);
      if (x + i >= tensor.sizes[0] || y + row >= tensor.sizes[1] || z >= tensor.sizes[2]) continue;
      const uint64_t offset = z * tensor.pitches[1] + (y + row) * tensor.pitches[0] + (x + i) * 2;
      std::memcpy(element, static_cast<const char*>(tensor.data) + offset, 2);
    }
  }
  state(landed).count(0, -static_cast<int>(tensor.box_rows) * 128);
}

inline void meet_cluster() { emulator::sync_cluster(); }

inline void send_four(uint32_t to, const float* values, Barrier landed) {
  std::memcpy(locate(to), values, 16);
  state(landed).count(0, -16);
}

inline void begin_multiplies() {}
inline void commit_multiplies() {}
inline void pin(float& /*sum*/) {}

template <int kBranch>
float copy_register(float value) {
  return value;
}

// A lane's own sums are done already; its warp's are once all its lanes are here.
template <int kGroupsLeftRunning>
void await_multiplies() {
  emulator::sync_warp();
}

// The 16 values of K at one place on the side of the matrix that a descriptor names.
template <class T>
void read_line(uint64_t descriptor, bool along_k, int place, float (&values)[16]) {
  const auto field = [=](int bit) { return static_cast<uint32_t>(descriptor >> bit & 0x3fff) * 16; };
  for (int k = 0; k < 16; ++k) {
    const uint32_t offset = along_k
                                ? place / 8 * field(32) + place % 8 * 128 + k * 2
                                : place / 64 * field(16) + k / 8 * field(32) + k % 8 * 128 + place % 64 * 2;
    values[k] = from_bits<T>(*reinterpret_cast<const uint16_t*>(swizzled(field(0) + offset)));
  }
}

template <class T>
[[gnu::noinline]] void multiply_lines(float* sums, int count, uint64_t a, bool a_along_k, uint64_t b,
                                      bool b_along_k) {
  const int thread = threadIdx.x % 128;
  float rows[2][16], column[16];
  for (int half = 0; half < 2; ++half)
    read_line<T>(a, a_along_k, thread / 32 * 16 + thread % 32 / 4 + 8 * half, rows[half]);
  for (int i = 0; i < count / 2; ++i) {
    read_line<T>(b, b_along_k, i / 2 * 8 + thread % 4 * 2 + i % 2, column);
    for (int half = 0; half < 2; ++half) {
      for (int k = 0; k < 16; ++k) sums[i / 2 * 4 + 2 * half + i % 2] += rows[half][k] * column[k];
    }
  }
}

template <int kTileN, bool kBf16, bool kAAlongK, bool kBAlongK>
void warpgroup_multiply(float (&sums)[kTileN / 2], uint64_t a, uint64_t b) {
  multiply_lines<std::conditional_t<kBf16, __nv_bfloat16, __half>>(sums, kTileN / 2, a, kAAlongK, b,
                                                                   kBAlongK);
}

}  // namespace gd::cuda
