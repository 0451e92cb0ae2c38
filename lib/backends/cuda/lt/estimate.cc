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
  if (p.batch > 1) return {2.36_fit, 0.366_fit, 0.721_fit, 996_fit, 0.285_fit};
  if (p.m <= 8 && p.trans_b) return {1.65_fit, 0.728_fit, 0.769_fit, 1640_fit, 0.359_fit};
  if (p.m <= 64) return {1.86_fit, 0.956_fit, 0.667_fit, 1070_fit, 0.349_fit};
  return {1.82_fit, 1.59_fit, 0.542_fit, 1840_fit, 0.352_fit};
}

Family family_of_16_bits(const Call& call) {
  // Rows that start on 16 bytes but do not end there also get its slower kernels.
  if (is_fully_aligned(call)) return aligned_16_bit_family(call.problem);
  if (std::min({call.align_a, call.align_b, call.align_c}) > 2)
    return {1.36_fit, 5.03_fit, 1.17_fit, 350_fit, 0.223_fit};
  return {3.53_fit, 1.84_fit, 1.85_fit, 147_fit, 0.161_fit};
}

Family family_of(const Call& call) {
  if (call.input_size() == 1) return {3.32_fit, 0.42_fit, 0.991_fit, 2900_fit, 0.31_fit};
  if (call.input_size() == 2) return family_of_16_bits(call);
  if (call.input_size() == 8) return {2.73_fit, 1.44_fit, 0.779_fit, 99.4_fit, 0.503_fit};
  if (call.problem.precision != Precision::kTf32) return {2.4_fit, 2.44_fit, 0.225_fit, 82.3_fit, 0.343_fit};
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
