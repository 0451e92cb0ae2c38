// What a schedule means for one product: which kernels run, on what blocks, in which tasks and memory.
// Checking, the cost model and the plans all start from this.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/cpu/machine.h"
#include "backends/cpu/product.h"
#include "backends/cpu/schedule.h"
#include "backends/cpu/tiling.h"

namespace gd::cpu {

// One dimension, cut into a share for each task.
struct Split {
  int64_t total = 0, share = 0, parts = 1;

  Split() = default;
  // At most `most` parts, each a multiple of `unit` but the last.
  Split(int64_t total, int64_t most, int64_t unit);
  Range part(int64_t index) const { return {index * share, std::min(total, (index + 1) * share)}; }
};

struct Blocking {
  const KernelSet* set = nullptr;  // null for Shuffle and Resident
  Packer pack_a = nullptr;         // null if the kernels read the caller's operand
  Packer pack_b = nullptr;
  int64_t mr = 0, nr = 0, mc = 0, nc = 0, kc = 0;
  Split m, n, k, batch;
  // Sums go to scratch memory, for `band` rows at a time, if C cannot hold them or other tasks would disturb
  // them.
  bool buffered = false;
  int64_t band = 0;

  // The last columns of B, which `n` leaves out, if they are packed as rows and multiplied as dot products.
  struct Edge {
    int64_t columns = 0;
    Tiling tiling;
    Packer pack = nullptr;
    int64_t offset = 0;  // in scratch memory
  } edge;

  // Each task's scratch memory: the strides of its parts, and where they begin.
  int64_t a_stride = 0, b_stride = 0, sums_stride = 0, transposed_stride = 0;
  int64_t a_offset = 0, sums_offset = 0, transposed_offset = 0, scratch_bytes = 0;
  // What the caller's thread holds when K is split: a matrix of sums for each part and item.
  int64_t partial_stride = 0, partial_part = 0, partial_bytes = 0;

  int64_t tasks() const { return m.parts * n.parts * k.parts * batch.parts; }
};

// In bytes: enough for the hardware's prefetcher to get up to speed.
inline constexpr int64_t kLongRow = 4096;
// A dot product of this many steps pays for adding its lanes up.
inline constexpr int64_t kLeastDotSteps = 32;
// Addresses this far apart fall in the same set of L1.
inline constexpr int64_t kL1Way = 4096;
// Dot copies a side whose rows lie awkwardly if it reads them this many times.
inline constexpr int64_t kUsesThatRepayCopy = 32;
// Whatever runs as Tiny packs on the stack.
inline constexpr int64_t kTinyScratchBytes = 16 << 10;

// Whether the strategy could multiply this product with these kernels.
bool serves(const KernelSet& set, Kind kind, const Product& product);

// How many columns the parameter `edge` takes from these kernels; 0 where it has no effect.
int64_t edge_columns(const KernelSet& set, const Product& product, const Schedule& schedule);

// Fills in `blocking`, or returns why the schedule cannot run. The product is already swapped if it is to be.
const char* derive_blocking(const Machine& machine, const Product& product, const Schedule& schedule,
                            Blocking& blocking);

// A sweep's strides for an operand where the caller has it, or as it was packed.
void read_a_in_place(Sweep& sweep, const KernelSet& set, const Factor& a);
void read_b_in_place(Sweep& sweep, const KernelSet& set, const Factor& b);
void read_a_packed(Sweep& sweep, const KernelSet& set, int64_t stride);
void read_b_packed(Sweep& sweep, const KernelSet& set, int64_t stride);

// The distance between the rows that a packer reads.
inline int64_t stored_stride(const Factor& f) { return f.k_contiguous() ? f.line_stride : f.k_stride; }
Packer packer_for(const OperandFormat& format, const Factor& factor);

// Whole cache lines, and an odd number of them, so that neighbouring rows fall in different sets of the
// cache.
inline int64_t padded_stride(int64_t bytes) { return (bytes + 63) / 64 * 64 | 64; }

}  // namespace gd::cpu
