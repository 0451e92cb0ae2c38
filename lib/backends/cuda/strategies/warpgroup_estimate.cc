#include "backends/cuda/cost.h"
#include "backends/cuda/strategies/warpgroup_tiling.h"

namespace gd::cuda {
namespace {

// Whether 16-bit rows start on the 32-byte sectors that L2 deals in.
bool on_sectors(int64_t ld) { return ld % 16 == 0; }

// What one row of a stage costs, in cycles: the SM's time, and the wait of the threads that gather it.
struct RowCost {
  double work, wait;
};

RowCost row_cost(int alignment, int64_t ld) {
  if (alignment == kFullAlignment) return {on_sectors(ld) ? 1.39_fit : 4.57_fit, 0};
  if (alignment == 8) return {5.77_fit, 15.1_fit};
  if (alignment == 4) return {10.7_fit, 19.1_fit};
  return {8.79_fit, 52.8_fit};
}

double store_cycles(const Call& call, const Tiling& t) {
  const int64_t rows = std::min<int64_t>(t.tile_m, round_up(call.problem.m, 16));
  const int64_t columns = std::min<int64_t>(t.tile_n, round_up(call.problem.n, kWarpgroupPiece));
  if (t.splits > 1) return 0.358_fit * rows * columns;
  return (call.align_c < kFullAlignment ? 0.36_fit : 0.131_fit) * rows * columns;
}

// Every tile reads its own rows and columns from L2, and stores that miss a sector's start touch one more.
double l2_us(const Hardware& hardware, const Call& call, const Tiling& t) {
  const Problem& p = call.problem;
  const double store = on_sectors(call.strides.ldc)     ? 0.395_fit
                       : call.align_c == kFullAlignment ? 1.02_fit
                                                        : 2.87_fit;
  return hardware.memory_us(0.321_fit * t.tiles * t.splits * t.steps * t.stage_bytes() +
                            store * p.batch * p.m * p.n);
}

// How the blocks fall on the SMs.
struct Placement {
  Placement(const Hardware& hardware, const Tiling& t, int stages) {
    const int resident = std::max(t.resident(hardware, stages), 1);
    const double blocks = 1.0 * t.tiles * t.splits;
    // A cluster lies within one group of SMs, so large ones cannot use them all.
    const double sms = hardware.sms * (t.splits > 4 ? 0.8 : t.splits > 2 ? 0.88 : 1);
    waves = std::ceil(blocks / (resident * sms));
    bytes_in_flight = std::min(blocks, resident * sms) * stages * t.stage_bytes() / hardware.sms;
    const double per_sm = std::max(waves, std::ceil(blocks / hardware.sms));
    // With room to spare, a block starts under the previous kernel, but may land beside one of its own.
    starts_early = resident > per_sm;
    const double crowding = !starts_early ? 0 : t.splits > 1 ? 0.871_fit : 0.369_fit;
    // Large clusters that do not all fit beside the previous kernel's end up bunched on a few SMs.
    bunched = starts_early && t.splits > 2 && 2 * blocks > resident * sms;
    busiest_sm = per_sm + crowding * std::min(blocks / sms, 1.0) + (bunched ? 0.474_fit : 0);
  }

  double waves;
  double bytes_in_flight;  // for each SM
  double busiest_sm;       // its blocks, on average
  bool starts_early, bunched;
};

// Full bandwidth takes deep rings on every SM, and blocks that start early are spread less evenly.
double dram_us(const Hardware& hardware, const Problem& p, const Placement& placed) {
  const double shallowness = 12700_fit / placed.bytes_in_flight;
  return ((placed.starts_early ? 1.1_fit : 0.92_fit) + shallowness) * hardware.memory_us(p.bytes());
}

}  // namespace

double estimate_warpgroup_us(const Hardware& hardware, const Call& call, const Tiling& t, int stages) {
  const Problem& p = call.problem;
  const Placement placed(hardware, t, stages);
  const RowCost a = row_cost(call.align_a, call.strides.lda), b = row_cost(call.align_b, call.strides.ldb);
  const double step_work =
      overlapped(0.942_fit * t.tile_m * (t.tile_n + 1.27_fit) / 32, t.a_rows * a.work + t.tile_n * b.work);
  const double step_wait = overlapped(191_fit + 0.0233_fit * step_work, 1090_fit / (stages - 1),
                                      t.a_rows * a.wait + t.tile_n * b.wait);
  const double store = store_cycles(call, t);
  const bool short_rows = !p.trans_b && p.n < kWarpgroupStep;

  const double work = placed.busiest_sm * (t.steps * step_work + store + (short_rows ? 744_fit : 605_fit));
  double wait = placed.waves * (t.steps * step_wait + 0.299_fit * store + 953_fit);
  double start_us = placed.bunched ? 1.22_fit : placed.starts_early ? 0.491_fit : 1.49_fit;
  if (t.splits > 1) {
    // Its blocks do not stay for another tile, so each further wave starts afresh.
    wait += 39.2_fit * placed.waves * t.splits + 8240_fit * (placed.waves - 1);
    start_us += 0.00499_fit * t.tile_n + (placed.starts_early ? 0 : 0.4_fit);
  }
  return start_us + overlapped(dram_us(hardware, p, placed), l2_us(hardware, call, t),
                               hardware.cycles_us(work), hardware.cycles_us(wait));
}

}  // namespace gd::cuda
