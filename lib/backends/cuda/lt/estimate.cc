#include "backends/cuda/lt/estimate.h"

#include <algorithm>
#include <cmath>

#include "backends/cuda/cost.h"
#include "backends/cuda/lt/descriptors.h"
#include "core/arithmetic.h"

namespace gd::cuda {
namespace {

// Past this K, it has split the sum over the whole card, and a longer one adds only traffic.
constexpr int64_t kDeepest = 1 << 16;

// One family of its kernels.
struct Family {
  double launch_us;
  double depth_us;                 // at K = 1024; it grows with the root of K, as longer sums are split
  double traffic;                  // as a multiple of the least possible
  double multiply_adds_per_cycle;  // of an SM
  double tile_us;                  // an SM's time for each 64x64 of C
};

Family aligned_16_bit_family(const Problem& p) {
  if (p.batch > 1) return {3.01_fit, 0.114_fit, 0.621_fit, 1260_fit, 0.306_fit};
  if (p.m <= 8 && p.trans_b) return {1.46_fit, 0.941_fit, 0.713_fit, 1760_fit, 0.289_fit};
  if (p.m <= 64) return {1.62_fit, 1.47_fit, 0.544_fit, 962_fit, 0.216_fit};
  return {2.1_fit, 1.66_fit, 0.477_fit, 1800_fit, 0.336_fit};
}

Family family_of_16_bits(const Call& call) {
  // Rows that start on 16 bytes but do not end there also get its slower kernels.
  if (is_fully_aligned(call)) return aligned_16_bit_family(call.problem);
  if (std::min({call.align_a, call.align_b, call.align_c}) > 2)
    return {1.42_fit, 4.34_fit, 1.03_fit, 239_fit, 0.167_fit};
  return {3.61_fit, 1.2_fit, 2.58_fit, 117_fit, 0.179_fit};
}

Family family_of(const Call& call) {
  if (call.input_size() == 1) return {4.07_fit, 0.49_fit, 0.857_fit, 3280_fit, 0.284_fit};
  if (call.input_size() == 2) return family_of_16_bits(call);
  if (call.input_size() == 8) return {3.56_fit, 2.01_fit, 0.918_fit, 74_fit, 0.585_fit};
  if (call.problem.precision != Precision::kTf32) return {2.81_fit, 2.43_fit, 0.258_fit, 69.5_fit, 0.46_fit};
  // Not fitted: tf32 has half the rate of 16-bit types.
  Family tf32 = family_of_16_bits(call);
  tf32.multiply_adds_per_cycle /= 2;
  return tf32;
}

}  // namespace

double estimate_lt_us(const Hardware& hardware, const Call& call) {
  const Problem& p = call.problem;
  const Family family = family_of(call);
  // Its kernels for a long sum of wide elements have no tile under 32x32.
  const bool slim_tiles = call.input_size() < 4 || p.k < kDeepest / 4 || std::max(p.m, p.n) > 32;
  const auto padded = [&](int64_t size) { return round_up(size, size <= 8 && slim_tiles ? 8 : 32); };
  const double multiply_adds = 1.0 * p.batch * padded(p.m) * padded(p.n) * round_up(p.k, 8);
  const double tiles = 1.0 * p.batch * ceil_div(p.m, 64) * ceil_div(p.n, 64);
  const double busy_us =
      hardware.cycles_us(multiply_adds / family.multiply_adds_per_cycle) + tiles * family.tile_us;
  return family.launch_us + family.depth_us * std::sqrt(std::min<int64_t>(p.k, kDeepest) / 1024.0) +
         overlapped(family.traffic * hardware.memory_us(p.bytes()), busy_us / hardware.sms);
}

}  // namespace gd::cuda
