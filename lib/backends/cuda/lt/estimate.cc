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
  if (p.batch > 1) return {3.01_fit, 0.11_fit, 0.609_fit, 1200_fit, 0.307_fit};
  if (p.m <= 8 && p.trans_b) return {1.41_fit, 1.01_fit, 0.73_fit, 1750_fit, 0.292_fit};
  if (p.m <= 64) return {1.52_fit, 1.47_fit, 0.557_fit, 785_fit, 0.231_fit};
  return {2.11_fit, 1.58_fit, 0.404_fit, 1670_fit, 0.333_fit};
}

Family family_of_16_bits(const Call& call) {
  // Rows that start on 16 bytes but do not end there also get its slower kernels.
  if (is_fully_aligned(call)) return aligned_16_bit_family(call.problem);
  if (std::min({call.align_a, call.align_b, call.align_c}) > 2)
    return {1.2_fit, 4.8_fit, 1.07_fit, 270_fit, 0.329_fit};
  return {3.35_fit, 1.53_fit, 2.49_fit, 111_fit, 0.158_fit};
}

Family family_of(const Call& call) {
  if (call.input_size() == 1) return {4.15_fit, 0.371_fit, 0.886_fit, 3220_fit, 0.31_fit};
  if (call.input_size() == 2) return family_of_16_bits(call);
  if (call.input_size() == 8) return {3.62_fit, 2.08_fit, 0.926_fit, 72.5_fit, 0.607_fit};
  if (call.problem.precision != Precision::kTf32) return {2.71_fit, 2.69_fit, 0.185_fit, 73.6_fit, 0.501_fit};
  // Not fitted: tf32 has half the rate of 16-bit types.
  Family tf32 = family_of_16_bits(call);
  tf32.multiply_adds_per_cycle /= 2;
  return tf32;
}

}  // namespace

double estimate_lt_us(const Hardware& hardware, const Call& call) {
  const Problem& p = call.problem;
  const Family family = family_of(call);
  const auto padded = [](int64_t size) { return round_up(size, size <= 8 ? 8 : 32); };
  const double multiply_adds = 1.0 * p.batch * padded(p.m) * padded(p.n) * round_up(p.k, 8);
  const double tiles = 1.0 * p.batch * ceil_div(p.m, 64) * ceil_div(p.n, 64);
  const double busy_us =
      hardware.cycles_us(multiply_adds / family.multiply_adds_per_cycle) + tiles * family.tile_us;
  return family.launch_us + family.depth_us * std::sqrt(std::min<int64_t>(p.k, kDeepest) / 1024.0) +
         overlapped(family.traffic * hardware.memory_us(p.bytes()), busy_us / hardware.sms);
}

}  // namespace gd::cuda
