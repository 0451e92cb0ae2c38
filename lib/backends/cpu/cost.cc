// The model is of a recent core: two multiply-adds and two vector loads a cycle. Its other constants were
// fitted to timings of random shapes on Zen 5, with AVX2 and AVX-512; they need only rank schedules whose
// times differ clearly. All are in cycles unless they say otherwise.
#include "backends/cpu/cost.h"

#include <algorithm>

#include "backends/cpu/tiny_plan.h"
#include "core/arithmetic.h"

namespace gd::cpu {
namespace {

// A step of a tile.
constexpr double kMultiplyAddLatency = 4;
constexpr double kInstructionsPerCycle = 4.5;
constexpr double kLoad = 0.5;
constexpr double kSplitLoad = 0.3;  // more, for a vector that straddles two cache lines
constexpr double kBroadcastStall = 0.09;
constexpr double kFoldedStall = 0.03;  // more, for each further word that a broadcast fetches
constexpr double kVectorStall = 0.22;
constexpr double kDotNearStall = 0.07;  // for each vector of the side that waits in L1
constexpr double kDotFarStall = 0.35;   // and of the side that does not
constexpr double kDotSplitStall = 0.15;

// The start and end of a tile.
constexpr double kKernelCall = 12;
constexpr double kTile = 10;
constexpr double kTileSum = 0.4;
constexpr double kFoldedSum = 1.5;  // more, for each addition of two vectors that their lanes take
constexpr double kDotTile = 13;
constexpr double kDotTileSum = 0.7;
constexpr double kDotTail = 8;

// Factors for operands that are read where they lie.
constexpr double kStridedB = 1.06;
// For a prompt's worth of rows, where a block of B is fetched ahead and used several times.
constexpr double kStridedBAhead = 1.02;
constexpr int64_t kLeastRowsAhead = 65, kMostRowsAhead = 192;
constexpr double kBSharingLines = 1.12;
constexpr double kBSharingSets = 1.4;
constexpr double kStridedA = 1.01;
constexpr double kASharingSets = 1.1;
constexpr double kDotFromL2 = 1.1;
constexpr double kManyStreams = 1.6;

// Packing: for a call, for each vector moved, and more for one that does not stay in L1.
constexpr double kPackCall = 20;
constexpr double kCopiedVector = 1.5;
constexpr double kTransposedVector = 2.5;
constexpr double kFarVector = 2;

// The loops around the tiles.
constexpr double kBlockedCall = 60;
constexpr double kBlock = 90;
constexpr double kBlockedItem = 30;
constexpr double kLookaheadLine = 0.9;
constexpr double kTinyTransposition = 20;
constexpr double kResidentCall = 16;
constexpr double kResidentItem = 4;
constexpr double kResidentRow = 1.2;
constexpr double kResidentTerm = 0.6;

// Threads.
constexpr double kFork = 2400;        // to hand out tasks and see them end
constexpr double kOffer = 150;        // more for each further thread
constexpr double kPartialSums = 700;  // to fetch the first of them from another core
constexpr double kPartialByte = 0.17;
constexpr double kRepeatedByte = 0.03;  // of a large operand that several tasks read
// For each row of C whose columns are split: cores trade the line that they share, or those that they fetch
// past their own part.
constexpr double kSharedLine = 120;
constexpr double kOverrun = 50;
constexpr double kSharedItem = 1000;

// Bytes a cycle, for each core.
constexpr double kFromL1 = 160;
constexpr double kFromL2 = 64;
constexpr double kFromNearL3 = 45;
constexpr double kFromL3 = 28;
constexpr double kFromMemory = 10;
// Work and memory traffic overlap, but for this share of the lesser.
constexpr double kExposed = 0.5;
constexpr double kExposedWithLookahead = 0.15;

constexpr int64_t kSmallestL1 = 32 << 10;

// What a tile's loads are like.
struct Loads {
  bool a_split = false, b_split = false;
  bool a_is_far = false;  // in a dot product
  bool stacked = false;   // one serves several rows of A
};

double one_tile_cycles(const KernelSet& set, const Loads& is, int64_t height, double vectors, int64_t depth) {
  const double rows = is.stacked && height >= kLeastStackedRows ? ceil_div(height, set.stacked_rows) : height;
  const double sums = rows * vectors, multiplies = sums * set.multiplies, loads = rows + vectors;
  const double split = (is.a_split ? rows : 0) + (is.b_split ? vectors : 0);
  const double widening = set.widens_b ? vectors : 0;
  // The smallest tiles hide the latency with several sets of sums.
  const double latency = kMultiplyAddLatency / (sums <= 2 ? 4 : sums <= 4 ? 2 : 1);
  const double busiest = std::max({latency, multiplies / 2 + widening / 8, loads * kLoad + split * kSplitLoad,
                                   (multiplies + 1.5 * loads + widening + 3) / kInstructionsPerCycle});
  const double steps = ceil_div(depth, set.depth);
  if (set.form == Form::kOuter) {
    const double stalls = rows * (kBroadcastStall + (set.fold - 1) * kFoldedStall) + vectors * kVectorStall;
    const double additions = sums * (set.fold - 1) / set.fold;
    return steps * (busiest + stalls) + kTile + height * vectors * kTileSum + additions * kFoldedSum;
  }
  const double stalls = (is.a_is_far ? rows * kDotFarStall + vectors * kDotNearStall
                                     : rows * kDotNearStall + vectors * kDotFarStall) +
                        split * kDotSplitStall;
  return steps * (busiest + stalls) + kDotTile + sums * kDotTileSum + (depth % set.depth != 0 ? kDotTail : 0);
}

// How much slower tiles of `nr` columns run on the caller's B than on panels.
double in_place_penalty(const Product& p, int64_t nr) {
  if (p.b.k_stride <= 256 || p.k * p.b.k_stride <= 2 * kSmallestL1) return 1;
  const int64_t bytes = nr * p.b.line_stride;
  // Rows a whole number of pages apart compete for the same few sets, which narrow tiles feel most.
  if (bytes <= 128 && p.b.k_stride % kL1Way == 0) return kBSharingSets;
  // Tiles that share a cache line each fetch it.
  if (bytes % kCacheLine != 0) return kBSharingLines;
  return p.m >= kLeastRowsAhead && p.m <= kMostRowsAhead && bytes > 128 ? kStridedBAhead : kStridedB;
}

// For each core, if each holds `own` bytes and all together `total`.
double bytes_per_cycle(const Machine& machine, double own, double total) {
  if (own <= machine.l1) return kFromL1;
  if (own <= machine.l2 * 0.75) return kFromL2;
  return total <= machine.l3 / 8.0 ? kFromNearL3 : total <= machine.l3 ? kFromL3 : kFromMemory;
}

double overlapped(double a, double b, double exposed = kExposed) {
  return std::max(a, b) + std::min(a, b) * exposed;
}

double packing_cycles(const Machine& machine, const OperandFormat& format, bool transposes, int64_t lines,
                      int64_t k) {
  const int64_t lanes = machine.kernels->vector_bytes / format.element_bytes;
  const double far = 1.0 * lines * k * format.element_bytes > machine.l1 / 2.0 ? kFarVector : 0;
  if (!transposes) return kPackCall + lines * (1.0 * k / lanes + 1) * (kCopiedVector + far);
  // It works on whole squares, however little of one is filled.
  const double vectors =
      1.0 * round_up(lines, std::min(lanes, machine.lanes(DType::kF32))) * ceil_div(k, lanes);
  return kPackCall + vectors * (kTransposedVector + far);
}

// The loops, the edge and the finishing of one item's share for one task.
double overhead_cycles(const Machine& machine, const Product& p, const Blocking& b, int64_t k_blocks) {
  const double m = b.m.share, n_blocks = ceil_div(b.n.share, b.nc), m_blocks = ceil_div(b.m.share, b.mc);
  double cycles = kBlockedItem + kBlock * k_blocks * n_blocks * m_blocks;
  if (const auto& [columns, tiling, pack, offset] = b.edge; columns > 0) {
    Product packed = p;
    packed.b.k_stride = 0;
    const Schedule dot{.kind = Kind::kDot, .mr = tiling.mr, .nr = tiling.nr};
    cycles += k_blocks * (tile_cycles(*tiling.set, packed, dot, b.m.share, columns, ceil_div(p.k, k_blocks)) +
                          kBlock * m_blocks) +
              packing_cycles(machine, tiling.set->b, !p.b.k_contiguous(), columns, p.k);
  }
  // Within a batch, tasks meet in every item's C.
  if (p.batch > 1 && b.m.parts > 1) cycles += kSharedItem;
  if (b.buffered || p.has_epilogue) cycles += m * n_blocks * (8 + b.nc / 8.0);
  if (p.c_transposed) cycles += b.n.share * m_blocks * (12 + b.mc / 4.0);
  if ((p.c_transposed ? b.m : b.n).parts > 1 && b.k.parts == 1) {
    const bool misses = p.bytes(m, b.n.share, b.k.share) > machine.l2 * 0.75;
    const double rows_of_c = p.c_transposed ? b.n.share : m;
    cycles += rows_of_c * ((p.c_row % kCacheLine != 0 ? kSharedLine : 0) + (misses ? 2 : 1) * kOverrun);
  }
  return cycles;
}

// One item's share for one task.
double item_cycles(const Machine& machine, const Product& p, const Schedule& s, const Blocking& b,
                   double bandwidth) {
  const double m = b.m.share, n = b.n.share, k = b.k.share;
  double a_bytes = m * k * size_of(p.a.type), b_bytes = k * n * size_of(p.b.type);
  // Whole rows of C are written faster than pieces of them.
  const double c_bytes = m * n * size_of(p.out_type) * (b.nc < b.n.total ? 1.2 : 1);
  const KernelSet& set = *b.set;
  const bool dot = set.form == Form::kDot;
  const int64_t k_blocks = std::max<int64_t>(ceil_div(b.k.share, std::max<int64_t>(b.kc, 1)), 1);

  double compute = k_blocks * tile_cycles(set, p, s, b.m.share, b.n.share, ceil_div(b.k.share, k_blocks));
  if (s.kind == Kind::kTiny) {
    if (b.pack_b != nullptr)
      compute += kTinyTransposition + packing_cycles(machine, set.b, true, p.n, p.k) - kPackCall;
    return overlapped(compute, (a_bytes + b_bytes + c_bytes) / bandwidth);
  }

  // A is read again for each block of columns, from L2 if it fits there.
  const bool a_is_one_block = k_blocks == 1 && b.m.share <= b.mc;
  const double a_passes = a_is_one_block && b.pack_a != nullptr ? 1 : ceil_div(b.n.share, b.nc);
  if (a_bytes > machine.l2 / 2.0) a_bytes *= a_passes;
  // A probe will find a small operand in the caches.
  const bool looks_ahead = s.lookahead != 0 && (s.probe == 0 || bandwidth < kFromNearL3);
  double packing = 0, streamed = c_bytes * (m * b.nc * 4 > machine.l2 / 2.0 ? k_blocks : 1);
  // A packer waits for its source, unless that was fetched beforehand.
  const auto pack = [&](double cycles, double bytes) {
    if (looks_ahead) streamed += bytes;
    packing += looks_ahead ? cycles : overlapped(cycles, bytes / bandwidth);
  };
  if (b.pack_a != nullptr) {
    pack(a_passes * packing_cycles(machine, set.a, !p.a.k_contiguous(), m, k), a_bytes);
  } else {
    streamed += a_bytes;
    // Each step takes a new line of a transposed A, and those lines may share sets.
    if (p.a.k_stride > 256 && a_bytes > machine.l1)
      compute *= p.a.k_stride % 2048 == 0 ? kASharingSets : kStridedA;
  }
  if (b.pack_b != nullptr) {
    const double bands = ceil_div(b.m.share, b.band);
    pack(bands * packing_cycles(machine, set.b, dot != p.b.k_contiguous() || set.fold > 1,
                                round_up(b.n.share, set.lanes * set.fold), k),
         bands * b_bytes);
  } else {
    // Whole rows arrive faster than pieces of them.
    const bool in_pieces =
        dot ? b.k.parts > 1 : b.n.parts > 1 && b_bytes > machine.l2 && b_bytes / k < kLongRow;
    streamed += b_bytes * (in_pieces ? 1.15 : 1);
  }
  // With so little arithmetic, it shows that the caches serve a few long streams best.
  if (dot && std::min(m, n) <= 2 && s.order != 2) streamed *= kManyStreams;
  // Dot loads whole vectors of both operands, and one of them comes from L2 unless a side is small.
  if (dot && std::min(b.mc, b.nc) * b.kc * set.a.element_bytes > machine.l1 * 3 / 4) compute *= kDotFromL2;
  if (!runs_as_tiny(p, s, b)) {
    compute += overhead_cycles(machine, p, b, k_blocks);
  } else if (b.pack_b != nullptr) {
    compute += kTinyTransposition;
  }
  if (!looks_ahead) return packing + overlapped(compute, streamed / bandwidth);
  compute += streamed / kCacheLine * kLookaheadLine;
  return packing + overlapped(compute, streamed / bandwidth, kExposedWithLookahead);
}

double resident_item_cycles(const Machine& machine, const Product& p, const Blocking& b) {
  const int64_t lanes = b.mr > 1 ? b.nr / 2 : b.nr;
  const double turning = p.b.lines_contiguous() ? 0 : kResidentTerm * lanes * ceil_div(p.k, lanes);
  const double rows = ceil_div(b.m.share, b.mr);
  // Only AVX-512 stores part of a vector at once.
  const bool piecewise = machine.kernels->vector_bytes < kMaxVectorBytes && p.n * b.mr % b.nr != 0;
  return ceil_div(p.n, b.nr) * (kResidentItem + turning + (rows + 2) * (kResidentRow + kResidentTerm * p.k)) +
         (piecewise ? 2 * rows : 0);
}

}  // namespace

double tile_cycles(const KernelSet& set, const Product& p, const Schedule& s, int64_t rows, int64_t columns,
                   int64_t depth) {
  // Whether the caller's vectors straddle cache lines, given that the first does not.
  const auto straddles = [&](const Factor& f, int64_t stride, int64_t lanes) {
    return stride % std::min<int64_t>(lanes * size_of(f.type), kCacheLine) != 0;
  };
  const bool reads_b_in_place = (s.kind == Kind::kNative || s.kind == Kind::kTiny) && p.b.lines_contiguous();
  Loads loads;
  if (set.form == Form::kDot) {
    const bool copies =
        std::max(rows, columns) >= 2 * kUsesThatRepayCopy;  // the smaller side, if it straddles
    loads.a_split = !(copies && rows <= columns) && p.a.k_contiguous() && p.m > 1 &&
                    straddles(p.a, p.a.line_stride, set.depth);
    loads.b_split = !(copies && rows > columns) && p.b.k_contiguous() && p.n > 1 &&
                    straddles(p.b, p.b.line_stride, set.depth);
    // The smaller side waits in L1 if a block of it fits there, and else a tile of the larger does.
    const bool fits = std::min(rows, columns) * std::min<int64_t>(depth, kLeastDotSteps * set.depth) *
                          set.a.element_bytes <=
                      kSmallestL1;
    loads.a_is_far = (rows > columns) == fits;
  } else if (reads_b_in_place) {
    loads.b_split = straddles(p.b, p.b.k_stride, set.lanes);
  }
  loads.stacked = set.stacked_rows > 1 && p.a.lines_contiguous() && s.kind != Kind::kReshaped;

  const int64_t whole = rows / s.mr, rest = rows % s.mr;
  // A call sweeps a line of equal tiles, or a tile across a batch.
  const double calls =
      s.kind == Kind::kTiny && p.batch > 1 ? 0 : kKernelCall * (rest > 0 && whole > 0 ? 2 : 1);
  const auto strip = [&](int vectors) {
    return whole * one_tile_cycles(set, loads, s.mr, vectors, depth) +
           (rest > 0 ? one_tile_cycles(set, loads, rest, vectors, depth) : 0);
  };
  const int64_t strips = columns / s.nr;
  double cycles = strips > 0 ? calls + strips * strip(s.nr / set.lanes) : 0;
  for_each_column_run(set, s.mr, s.nr, columns % s.nr,
                      [&](int64_t, int64_t, int vectors, int) { cycles += calls + strip(vectors); });
  return reads_b_in_place ? cycles * in_place_penalty(p, s.nr) : cycles;
}

double estimate_cycles(const Machine& machine, int threads, const Product& p, const Schedule& s,
                       const Blocking& b) {
  const int64_t tasks = b.tasks(), busy = std::min<int64_t>(tasks, threads);
  const double own = p.bytes(b.m.share, b.n.share, b.k.share) * b.batch.share;
  const double bandwidth = bytes_per_cycle(machine, own * tasks / busy, p.bytes(p.m, p.n, p.k) * p.batch);

  double task = 0;
  if (s.kind == Kind::kShuffle) {
    const double vectors = ceil_div(p.batch > 1 || !p.a.k_contiguous() ? b.batch.share : b.m.share, b.mr);
    const bool gathers_b = p.k * p.n * size_of(p.b.type) > machine.kernels->vector_bytes;
    task = overlapped(vectors * (1.5 + p.k * 0.6), own / bandwidth) + (gathers_b ? 40 * p.k : 0) +
           (vectors > 1 ? 40 : 0);
  } else if (s.kind == Kind::kResident) {
    task = kResidentCall + overlapped(b.batch.share * resident_item_cycles(machine, p, b), own / bandwidth);
  } else {
    task =
        b.batch.share * item_cycles(machine, p, s, b, bandwidth) + (runs_as_tiny(p, s, b) ? 0 : kBlockedCall);
  }
  double cycles = ceil_div(tasks, threads) * task;
  if (busy > 1) cycles += kFork + kOffer * (busy - 2);
  // A large operand may well be in memory, whose bandwidth the tasks share, so they should not each read it.
  const auto repeated = [&](const Factor& f, int64_t lines, int64_t readers) {
    const double bytes = 1.0 * lines * p.k * p.batch * size_of(f.type);
    return bytes > machine.l2 / 2.0 ? bytes * (readers - 1) / busy : 0;
  };
  cycles += kRepeatedByte * (repeated(p.a, p.m, b.n.parts) + repeated(p.b, p.n, b.m.parts));
  // The caller fetches partial sums from the other cores' caches.
  if (b.k.parts > 1) cycles += kPartialSums;
  return cycles + kPartialByte * b.partial_stride * p.m * p.batch * b.k.parts;
}

}  // namespace gd::cpu
