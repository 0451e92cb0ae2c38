#include "backends/cuda/lt/estimate.h"

#include <algorithm>
#include <cmath>

#include "backends/cuda/lt/descriptors.h"
#include "backends/cuda/method.h"
#include "core/arithmetic.h"

namespace gd::cuda {
namespace {

// One family of its kernels.
struct Family {
  double launch_us;
  double depth_us;                 // at K = 1024; it grows with the root of K, as longer sums are split
  double traffic;                  // as a multiple of the least possible
  double multiply_adds_per_cycle;  // of an SM
  double tile_us;                  // an SM's time for each 64x64 of C
};

constexpr Family kAligned16{2.3, 1.0, 0.95, 1600, 0.39};
constexpr Family kEven16{3.4, 2.9, 2.0, 310, 0.12};
constexpr Family kOdd16{5.4, 0.9, 2.8, 220, 0.27};
constexpr Family kSingle{2.2, 2.9, 1.1, 100, 0.3};
constexpr Family kDouble{2.8, 1.9, 1.0, 110, 0.81};
constexpr Family kBytes{3.0, 0.46, 2.0, 2800, 0.31};

Family family_of(const Call& call) {
  if (call.input_size() == 1) return kBytes;
  if (call.input_size() == 8) return kDouble;
  // Rows that start on 16 bytes but do not end there also get its slower kernels.
  const int alignment = std::min({call.align_a, call.align_b, call.align_c, is_fully_aligned(call) ? 16 : 8});
  if (call.input_size() == 2)
    return alignment == kFullAlignment ? kAligned16 : alignment > 2 ? kEven16 : kOdd16;
  if (call.problem.precision != Precision::kTf32) return kSingle;
  // Not fitted: tf32 has half the rate of 16-bit types.
  Family tf32 = alignment == kFullAlignment ? kAligned16 : kEven16;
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
  return family.launch_us + family.depth_us * std::sqrt(p.k / 1024.0) +
         overlapped(family.traffic * hardware.memory_us(p.bytes()), busy_us / hardware.sms);
}

}  // namespace gd::cuda
