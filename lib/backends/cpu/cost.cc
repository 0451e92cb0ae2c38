// The model is of a recent core: two multiply-adds and two vector loads a cycle. Its other constants are
// round figures from measurements on Zen 5; they need only rank schedules whose times differ clearly.
#include "backends/cpu/cost.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace gd::cpu {
namespace {

constexpr double kMultiplyAddLatency = 4;
constexpr double kInstructionsPerCycle = 5;
constexpr double kForkCycles = 1500;  // to hand out tasks and see them end
constexpr double kOfferCycles = 150;  // more for each further thread
constexpr double kBlockedCallCycles = 100;
constexpr double kBlockCycles = 40;
constexpr int64_t kSmallestL1 = 32 << 10;

// One operand comes from L2, and its loads cost more.
double one_tile_cycles(const KernelSet& set, double rows, double vectors, double steps, bool a_is_far) {
  const double sums = rows * vectors, multiplies = sums * set.multiplies, loads = rows + vectors;
  const double widening = set.widens_b ? vectors : 0;
  const double busiest = std::max({kMultiplyAddLatency, multiplies / 2 + widening / 8, loads * 0.6,
                                   (multiplies + loads + widening + 3) / kInstructionsPerCycle});
  const double stalls =
      a_is_far ? rows / 5 + vectors / 8 : rows / 7 + vectors / (set.form == Form::kDot ? 3 : 4);
  const double store = set.form == Form::kDot ? 14 + sums + rows : 16 + sums;
  return steps * (busiest + stalls) + store;
}

// For each core, if each holds `own` bytes and all together `total`.
double bytes_per_cycle(const Machine& machine, double own, double total) {
  if (own <= machine.l1) return 128;
  if (own <= machine.l2 * 0.75) return 48;
  return total <= machine.l3 / 8.0 ? 22 : total <= machine.l3 ? 14 : 7;
}

// Work and memory traffic overlap, but never fully.
double overlapped(double a, double b) { return std::max(a, b) + std::min(a, b) / 4; }

double packing_cycles(const Machine& machine, const OperandFormat& format, bool transposes, int64_t lines,
                      int64_t k) {
  const int64_t lanes = machine.kernels->vector_bytes / format.element_bytes;
  if (!transposes) return 20 + lines * (3 + ceil_div(k, lanes) * 1.5);
  // It works on whole squares, however little of one is filled.
  return 30 + round_up(lines, std::min<int64_t>(lanes, machine.kernels->vector_bytes / 4)) *
                  ceil_div(k, lanes) * 3.0;
}

// One item's share for one task.
double item_cycles(const Machine& machine, const Product& p, const Schedule& s, const Blocking& b,
                   double bandwidth) {
  const double m = b.m.share, n = b.n.share, k = b.k.share;
  double a_bytes = m * k * size_of(p.a.type), b_bytes = k * n * size_of(p.b.type);
  // Whole rows of C are written faster than pieces of them.
  const double c_bytes = m * n * size_of(p.out_type) * (b.nc < p.n ? 1.2 : 1);
  const KernelSet& set = *b.set;
  const bool dot = set.form == Form::kDot;
  const int64_t k_blocks = std::max<int64_t>(ceil_div(b.k.share, std::max<int64_t>(b.kc, 1)), 1);
  const double n_blocks = ceil_div(b.n.share, b.nc), m_blocks = ceil_div(b.m.share, b.mc);

  double compute =
      k_blocks * tile_cycles(set, b.mr, b.nr, b.m.share, b.n.share, ceil_div(b.k.share, k_blocks));
  if (s.kind == Kind::kTiny) {
    if (b.pack_b != nullptr) compute += 5 * set.lanes * ceil_div(p.n, set.lanes) * ceil_div(p.k, set.lanes);
    return overlapped(compute, (a_bytes + b_bytes + c_bytes) / bandwidth);
  }
  compute += kBlockCycles * k_blocks * n_blocks * m_blocks;
  if (b.buffered || p.has_epilogue) compute += m * n_blocks * (8 + b.nc / 8.0);
  if (p.c_transposed) compute += n * m_blocks * (12 + b.mc / 4.0);

  // A is read again for each block of columns, from L2 if it fits there.
  const bool a_is_one_block = k_blocks == 1 && m_blocks == 1;
  const double a_passes = a_is_one_block && b.pack_a != nullptr ? 1 : n_blocks;
  if (a_bytes > machine.l2 / 2.0) a_bytes *= a_passes;
  double packing = 0, streamed = c_bytes * (m * b.nc * 4 > machine.l2 / 2.0 ? k_blocks : 1);
  if (b.pack_a != nullptr) {
    packing +=
        overlapped(a_passes * packing_cycles(machine, set.a, !p.a.k_contiguous(), m, k), a_bytes / bandwidth);
  } else {
    streamed += a_bytes;
    // Each step takes a new line of a transposed A. That shows if steps are short, or the lines share sets.
    const bool exposed =
        p.a.k_stride % 1024 == 0 || (p.a.k_stride > 256 && machine.kernels->vector_bytes < 64);
    if (!p.a.k_contiguous() && exposed && a_bytes > machine.l1) compute *= 1.12;
  }
  if (b.pack_b != nullptr) {
    const int64_t lines = round_up(b.n.share, set.lanes);
    packing += ceil_div(b.m.share, b.band) *
               overlapped(packing_cycles(machine, set.b, dot != p.b.k_contiguous(), lines, k),
                          1.5 * b_bytes / bandwidth);
  } else {
    // From memory, whole rows of B arrive faster than pieces of them.
    const bool in_pieces = s.kind == Kind::kNative && p.m > 1 && b.n.parts > 1 && b_bytes > machine.l3 / 4.0;
    streamed += b_bytes * (in_pieces ? 1.1 : 1);
    if (s.kind == Kind::kNative) compute *= in_place_penalty(p, b.nr);
  }
  // Dot loads whole vectors of both operands, and one of them comes from L2 unless a side is small.
  if (dot && std::min(a_bytes, b_bytes) > machine.l1 / 2.0) compute *= 1.05;
  return packing + overlapped(compute, streamed / bandwidth);
}

}  // namespace

double in_place_penalty(const Product& p, int64_t nr) {
  if (p.b.k_stride <= 256 || p.k * p.b.k_stride <= 2 * kSmallestL1) return 1;
  const int64_t bytes = nr * p.b.line_stride;
  // Tiles that share a cache line each fetch it.
  if (bytes % 64 != 0) return 1.15;
  // Rows a whole number of pages apart compete for the same few sets, which narrow tiles feel most.
  return bytes <= 128 && p.b.k_stride % 8192 == 0 ? 1.4 : 1.03;
}

double tile_cycles(const KernelSet& set, int64_t mr, int64_t nr, int64_t rows, int64_t columns,
                   int64_t depth) {
  const double steps = ceil_div(depth, set.depth);
  const int64_t whole = rows / mr, rest = rows % mr;
  const bool a_is_far = set.form == Form::kDot && rows * depth * set.a.element_bytes > kSmallestL1;
  const auto strip = [&](int vectors) {
    return whole * one_tile_cycles(set, mr, vectors, steps, a_is_far) +
           (rest > 0 ? one_tile_cycles(set, rest, vectors, steps, a_is_far) : 0);
  };
  const int64_t strips = columns / nr;
  double cycles = strips * strip(nr / set.lanes);
  for_each_column_run(set, mr, nr, columns % nr,
                      [&](int64_t, int64_t, int vectors, int) { cycles += strip(vectors); });
  return cycles;
}

double estimate_cycles(const Machine& machine, int threads, const Product& p, const Schedule& s,
                       const Blocking& b) {
  const int64_t tasks = b.tasks(), busy = std::min<int64_t>(tasks, threads);
  const auto bytes = [&](double m, double n, double k, double items) {
    return items * (m * k * size_of(p.a.type) + k * n * size_of(p.b.type) + m * n * size_of(p.out_type));
  };
  const double own = bytes(b.m.share, b.n.share, b.k.share, b.batch.share);
  const double bandwidth = bytes_per_cycle(machine, own * tasks / busy, bytes(p.m, p.n, p.k, p.batch));

  double task = 0;
  if (s.kind == Kind::kShuffle) {
    const double vectors = ceil_div(p.batch > 1 ? b.batch.share : b.m.share, b.mr);
    const bool gathers_b = p.k * p.n * size_of(p.b.type) > machine.kernels->vector_bytes;
    task = overlapped(vectors * (1.5 + p.k * 0.6), own / bandwidth) + (gathers_b ? 40 * p.k : 0) +
           (vectors > 1 ? 40 : 0);
  } else {
    task = b.batch.share * item_cycles(machine, p, s, b, bandwidth) +
           (is_blocked(s.kind) ? kBlockedCallCycles : 10);
  }
  double cycles = ceil_div(tasks, threads) * task;
  if (busy > 1) cycles += kForkCycles + kOfferCycles * (busy - 2);
  // The caller fetches partial sums from the other cores' caches.
  return cycles + b.partial_bytes / 6.0;
}

}  // namespace gd::cpu
