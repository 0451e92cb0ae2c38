#include "backends/opencl/planning/guesses.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/arithmetic.h"

namespace gd::opencl {
namespace {

using enum Method;

int floor_power(int64_t value, int most) {
  return static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(value, 1, most)));
}

// The tile's side for a size: all of a tiny one, else a power of two that fits.
int side_for(int64_t size, int most) { return size == 3 && most >= 3 ? 3 : floor_power(size, most); }

// Rows come in three classes: one, up to four, and more.
int rows_for(int64_t m, int most) { return m == 1 ? 1 : m <= 4 ? std::min(4, most) : most; }

int64_t tile_count(const Problem& p, const Tiling& t) {
  return ceil_div(p.m, t.m0) * ceil_div(p.n, t.n0) * p.batch;
}

// Enough splits to make `wanted` pieces of work out of `pieces`, each with `least_k` of K or more.
int splits_for(const Problem& p, int64_t pieces, int64_t wanted, int64_t least_k) {
  return floor_power(std::min(wanted / pieces, p.k / least_k), 1024);
}

Tiling with_method(Tiling tiling, Method method) {
  tiling.method = method;
  return tiling;
}

// CPU: the vector registers that a tile's sums take.
int64_t sum_registers(const Call& call, const Tiling& t) {
  if (t.method == kFewRows) return t.m0 * t.n0 * ceil_div(t.k0, call.lanes());
  const int width = vector_width(t.n0);
  return t.m0 * (t.n0 / width) * ceil_div(width, call.lanes());
}

// CPU: a tile `vectors` registers wide, and as tall as the registers allow.
Tiling cpu_tile(const Call& call, int vectors) {
  const Problem& p = call.problem;
  const int widest = vectors * call.lanes();
  Tiling t{.n0 = p.packed ? std::min(call.panel_columns(), widest) : side_for(p.n, widest)};
  const int64_t across = ceil_div(t.n0, call.lanes());
  t.m0 = rows_for(p.m,
                  static_cast<int>(std::min<int64_t>(call.hardware.vector_registers() * 3 / 4 / across, 8)));
  t.k0 = p.a_type != call.sum_type() ? 8 : p.k < 8 ? 1 : 2;  // 16-bit floats are converted in vectors
  return t;
}

std::vector<Tiling> cpu_guesses(const Call& call) {
  const Problem& p = call.problem;
  const int vectors = call.hardware.vector_registers() / 8;
  const int element = size_of(p.b_type);
  const Tiling tile = cpu_tile(call, vectors);
  const Tiling slim = cpu_tile(call, vectors / 2);

  Tiling native = tile;
  if (call.b_along_k()) native = {.m0 = rows_for(p.m, 8), .n0 = side_for(p.n, 8), .k0 = floor_power(p.k, 4)};
  const Tiling reshaped_b = with_method(tile, kReshapedOnlyRhs);
  // A is reshaped fastest in vectors of eight rows.
  const Tiling reshaped = with_method(slim.m0 == 8 && vectors == 4 ? slim : tile, kReshaped);

  // Splitting also keeps the piece of B in hand within the caches and the TLB.
  Tiling split = with_method(native, kSplitK);
  const bool far_rows = !p.packed && !call.b_along_k() && call.strides.ldb * element >= 2048;
  const int64_t tiles = tile_count(p, split);
  const int cores = call.hardware.compute_units;
  split.splits = std::max(2, far_rows ? splits_for(p, 1, 64, 128) : splits_for(p, 1, 32 * cores, 512));

  Tiling dots{.method = kFewRows, .m0 = rows_for(p.m, 4), .k0 = floor_power(p.k, std::min(call.lanes(), 16))};
  dots.n0 = floor_power(p.n, call.hardware.vector_registers() / 8);
  dots.splits = splits_for(p, tile_count(p, dots), 4 * cores, 4096);

  const double work = p.flops() / p.batch;
  const bool converts_a = p.a_type != call.sum_type();
  const bool too_few_tiles = p.k >= 4096 && tiles < 16 * cores && !call.b_along_k();
  const bool too_few_rows_to_reshape = far_rows && p.m <= 64 && p.k >= 512;
  std::vector<Tiling> all;
  if (call.a_along_k() && call.b_along_k() && p.k >= 32 && (p.m <= 32 || p.n <= 8 || p.flops() < 1e6)) {
    all.push_back(dots);
  } else if (too_few_tiles || too_few_rows_to_reshape) {
    all.push_back(split);
  } else if (p.m > 32 && p.n >= 256 && work > 1e8 && (converts_a || !call.a_along_k())) {
    all.push_back(reshaped);
  } else if (call.b_along_k() ? work > 1e4 : far_rows && p.m > 64 && p.k > 32) {
    all.push_back(reshaped_b);
  }
  all.insert(all.end(), {native, reshaped_b, split, dots, reshaped, with_method(tile, kReshaped),
                         with_method(slim, kReshapedOnlyRhs)});
  if (!call.b_along_k()) all.push_back(slim);
  // For a device that claims real local memory all the same.
  all.push_back({.method = kLocalTiled, .m0 = 4, .n0 = 4, .k0 = 8, .wg_m = 8, .wg_n = 8});
  return all;
}

// GPU: a work-item reads 16 bytes of each line at once, and a row of work-items one run of memory.
Tiling gpu_dots(const Call& call) {
  const Problem& p = call.problem;
  const Hardware& hardware = call.hardware;
  Tiling t{.method = kFewRows,
           .m0 = rows_for(p.m, 8),
           .k0 = floor_power(p.k, std::min(16 / size_of(p.b_type), 8))};
  // A wider tile reads A less often. A phone has too few registers for it.
  t.n0 = floor_power(p.n, t.m0 > 1 && hardware.real_local ? 4 : 2);
  t.wg_k = floor_power(p.k / (2 * t.k0), floor_power(hardware.max_group, hardware.real_local ? 32 : 8));
  t.wg_n = floor_power(std::min<int64_t>(hardware.max_group, 64) / t.wg_k, floor_power(p.n / t.n0, 64));
  t.splits = splits_for(p, tile_count(p, t) * t.wg_k, hardware.busy_items() / 2, 1024);
  return t;
}

// GPU: `tile`, with K shared within a work-group first, which spares most or all of the second kernel's work.
Tiling gpu_turns(const Call& call, const Tiling& tile) {
  const Problem& p = call.problem;
  Tiling t = with_method(tile, kSplitK);
  t.k0 = floor_power(p.k / 16, 8);
  t.wg_n = floor_power(ceil_div(p.n, t.n0), 8);
  t.wg_m = floor_power(ceil_div(p.m, t.m0), 2);
  t.wg_k = floor_power(std::min(call.hardware.max_group / (t.wg_n * t.wg_m), p.k / (2 * t.k0)), 64);
  t.splits = splits_for(p, tile_count(p, t) * t.wg_k, call.hardware.busy_items() / 2, 4 * t.wg_k * t.k0);
  return t;
}

// GPU: a square work-group, and enough splits to keep the device busy.
Tiling gpu_local_tiled(const Call& call, int m0, int n0, int k0, int side = 16) {
  if (side * side > call.hardware.max_group) side = 8;
  Tiling t{.method = kLocalTiled, .m0 = m0, .n0 = n0, .k0 = k0, .wg_m = side, .wg_n = side};
  const Problem& p = call.problem;
  const int64_t groups = ceil_div(p.m, side * m0) * ceil_div(p.n, side * n0) * p.batch;
  t.splits = splits_for(p, groups * side * side, call.hardware.busy_items(), 16 * side);
  return t;
}

std::vector<Tiling> gpu_guesses(const Call& call) {
  const Problem& p = call.problem;
  const Hardware& hardware = call.hardware;
  const int64_t busy = hardware.busy_items();

  Tiling native{.m0 = rows_for(p.m, 4), .n0 = side_for(p.n, 4), .k0 = side_for(p.k, 4)};
  if (p.packed) native.n0 = floor_power(p.n, 4);
  Tiling reshaped_b = with_method(native, kReshapedOnlyRhs);
  reshaped_b.h0 = 16;  // the work-items of a row read one run of memory
  reshaped_b.interleave_rhs = 1;
  Tiling reshaped = with_method(reshaped_b, kReshaped);
  reshaped.v0 = 4;
  reshaped.interleave_lhs = 1;
  Tiling transposed = reshaped_b;
  transposed.transpose_rhs = 1;
  Tiling image = reshaped;
  image.export_to_cl_image_rhs = 1;

  const int wanted_splits = splits_for(p, tile_count(p, native), busy, 32);
  Tiling split = with_method(native, kSplitK);
  split.splits = std::max(2, wanted_splits);

  const Tiling dots = gpu_dots(call);
  const Tiling turns = gpu_turns(call, native);
  const Tiling thin = gpu_local_tiled(call, p.m <= 16 ? 2 : 4, 4, 16, /*side=*/8);
  const Tiling medium = gpu_local_tiled(call, 4, 4, 16);
  const Tiling large = gpu_local_tiled(call, 8, 4, 16);

  std::vector<Tiling> all;
  if (call.a_along_k() && call.b_along_k() && p.k >= 128 && (p.m <= 16 || p.n <= 8)) {
    all.push_back(dots);
  } else if (hardware.real_local && p.n >= 32 && (p.m > 16 ? p.k >= 16 : p.m > 8 && p.k >= 128)) {
    const bool fills = p.m >= 128 && p.n >= 128 && p.m * p.n * p.batch >= hardware.compute_units * 128 * 128;
    if (fills && call.sum_type() != DType::kF64) all.push_back(large);
    all.push_back(p.m <= 32 ? thin : medium);
    all.push_back(gpu_local_tiled(call, 4, 4, 8));
  } else if (wanted_splits >= 4) {
    if (hardware.real_local) all.push_back(turns);
    all.push_back(split);
  } else if (p.m > 32 && p.n >= 32 && p.k >= 32) {
    all.push_back(p.m >= 256 && p.n >= 256 ? reshaped : reshaped_b);
  }
  all.insert(all.end(), {native, reshaped_b, reshaped, split, turns, dots, medium, large, transposed, image,
                         gpu_local_tiled(call, 8, 8, 16), gpu_local_tiled(call, 8, 8, 8), thin});
  return all;
}

// Cycles of one core for one value of k in one tile: the slowest of the multipliers, their latency and the
// loads.
double cpu_cycles_per_k(const Call& call, const Tiling& t) {
  const Problem& p = call.problem;
  const auto sums = static_cast<double>(sum_registers(call, t));
  const double spilling = sums > call.hardware.vector_registers() - 3 ? 2.5 : 1;
  if (t.method == kFewRows) return spilling * std::max({sums / 2, 4.0, 1.0 * (t.m0 + t.n0)}) / t.k0;
  const bool unpacked_b = !p.packed && !t.reshapes_b(call);
  const bool gathers = unpacked_b ? call.b_along_k() || p.n < t.n0 : t.transpose_rhs != 0;
  const double loads = t.m0 + (gathers ? 2.0 * t.n0 : sums / t.m0) + t.export_to_cl_image_rhs * 10.0 * t.n0;
  // Rows that lie far apart outrun the prefetchers and the TLB.
  const auto far = [&](int64_t stride) { return stride >= 512 && p.k / t.splits > 256 ? 1.5 : 1; };
  return spilling * std::max({sums / 2, 4.0, loads / 2}) *
         (unpacked_b && !gathers ? far(call.strides.ldb) : 1) *
         (!t.reshapes_a() && !call.a_along_k() ? far(call.strides.lda) : 1) *
         (t.method == kLocalTiled ? 10 : 1);
}

// Cycles of one lane, likewise. A load from global memory costs as much as several multiply-adds.
double gpu_cycles_per_k(const Call& call, const Tiling& t) {
  const bool coalesced = t.reshapes_b(call) || !call.b_along_k() || t.wg_k >= 8;
  const double load = t.method == kLocalTiled ? 1.5 : coalesced ? 5 : 10;
  return t.m0 * t.n0 + load * (t.m0 + t.n0);
}

}  // namespace

std::vector<Tiling> guesses(const Call& call) {
  const std::vector<Method> methods = methods_for(call);
  if (methods == std::vector{kScale}) return {{kScale}};
  Problem rounded = call.problem;
  rounded.m = static_cast<int64_t>(std::bit_ceil<uint64_t>(rounded.m));
  const Call like{call.hardware, rounded, call.strides};
  std::vector<Tiling> all = call.hardware.cpu ? cpu_guesses(like) : gpu_guesses(like);
  for (Tiling& t : all) choose_work_group(call, t);
  std::erase_if(all, [&](const Tiling& t) { return std::ranges::count(methods, t.method) == 0; });
  return all;
}

bool is_promising(const Call& call, const Tiling& t) {
  const Problem& p = call.problem;
  const auto covers_twice = [](int64_t side, int64_t size) { return side > 1 && side >= 2 * size; };
  if (covers_twice(t.m0, p.m) || covers_twice(t.n0, p.n) || covers_twice(t.k0, p.k)) return false;
  if (covers_twice(t.wg_batch, p.batch * t.splits)) return false;
  if (t.method == kScale) return true;
  return call.hardware.cpu ? sum_registers(call, t) < call.hardware.vector_registers() : t.m0 * t.n0 <= 128;
}

double estimate_ms(const Call& call, const Tiling& t) {
  const Problem& p = call.problem;
  const Hardware& hardware = call.hardware;
  constexpr double kLaunchMs = 0.008;
  constexpr double kCyclesPerTile = 100;
  const double cycles_per_ms = hardware.megahertz * 1e3;
  const double bytes_per_ms = hardware.compute_units * (hardware.cpu          ? 25e6
                                                        : hardware.real_local ? 15e6
                                                                              : 2e6);
  if (t.method == kScale) return kLaunchMs + p.bytes() / bytes_per_ms;

  const double items = 1.0 * round_up(ceil_div(p.m, t.m0), t.wg_m) * round_up(ceil_div(p.n, t.n0), t.wg_n) *
                       p.batch * t.splits * t.wg_k;
  const double k_per_item = 1.0 * p.k / t.splits / t.wg_k;
  const double cycles =
      kCyclesPerTile + k_per_item * (hardware.cpu ? cpu_cycles_per_k(call, t) : gpu_cycles_per_k(call, t));
  // A GPU has a lane for every four work-items that it needs in flight.
  const double turns = hardware.cpu ? std::ceil(items / hardware.compute_units)
                                    : 4 * std::max(1.0, items / hardware.busy_items());
  double ms = kLaunchMs + std::max(turns * cycles / cycles_per_ms, p.bytes() / bytes_per_ms);

  const auto add_pass = [&](double elements) {
    ms += kLaunchMs + 2 * elements * p.batch * size_of(call.sum_type()) / bytes_per_ms;
  };
  if (t.reshapes_a()) add_pass(1.0 * p.m * p.k);
  if (t.reshapes_b(call)) add_pass(1.0 * p.n * p.k);
  if (t.splits > 1) add_pass(1.0 * p.m * p.n * t.splits);
  return ms;
}

}  // namespace gd::opencl
