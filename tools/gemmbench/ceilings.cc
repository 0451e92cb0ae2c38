#include "ceilings.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <thread>

#include "core/arithmetic.h"
#include "core/status.h"
#include "tune/timing.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace gd {
namespace {

constexpr int kChains = 12;  // more than any core's latency times its pipes, and few enough for 16 registers
constexpr int kSteps = 4096;

using Floats4 = float __attribute__((vector_size(16)));

// Defines a function that runs independent chains of one instruction, and gives the f32-sized lanes done. It
// is a macro because a template cannot take a target attribute as an argument.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GD_CHAINS(name, attribute, Vector, step)                       \
  attribute double name() {                                            \
    static volatile float unknown = 0.25F;                             \
    const Vector x = Vector{} + unknown;                               \
    Vector sums[kChains];                                              \
    for (Vector & sum : sums) sum = Vector{} + unknown;                \
    for (int i = 0; i < kSteps; ++i) {                                 \
      _Pragma("GCC unroll 12") for (Vector & sum : sums) sum = (step); \
    }                                                                  \
    for (int i = 1; i < kChains; ++i) sums[0] += sums[i];              \
    [[maybe_unused]] volatile Vector kept = sums[0];                   \
    return double{kSteps} * kChains * sizeof(Vector) / sizeof(float);  \
  }

// Defines a function that reads whole blocks of 256 bytes, `passes` times.
#define GD_READER(name, attribute, width)                                       \
  attribute void name(const void* data, int64_t bytes, int64_t passes) {        \
    using Vector = float __attribute__((vector_size(width)));                   \
    for (int64_t pass = 0; pass < passes; ++pass) {                             \
      const auto* at = static_cast<const volatile Vector*>(data);               \
      for (const auto* end = at + bytes / width; at < end; at += 256 / width) { \
        _Pragma("GCC unroll 16") for (int i = 0; i < 256 / width; ++i) {        \
          [[maybe_unused]] const Vector read = at[i];                           \
        }                                                                       \
      }                                                                         \
    }                                                                           \
  }
// NOLINTEND(bugprone-macro-parentheses)

GD_CHAINS(portable_f32, , Floats4, sum* x + x)
GD_READER(portable_read, , 16)

#ifdef __x86_64__
GD_CHAINS(avx2_f32, [[gnu::target("avx2,fma")]], __m256, _mm256_fmadd_ps(x, x, sum))
GD_CHAINS(avx512_f32, [[gnu::target("avx512f")]], __m512, _mm512_fmadd_ps(x, x, sum))
GD_CHAINS(avx512_bf16, [[gnu::target("avx512f,avx512bf16")]], __m512,
          _mm512_dpbf16_ps(sum, reinterpret_cast<__m512bh>(x), reinterpret_cast<__m512bh>(x)))
GD_CHAINS(avx512_i8, [[gnu::target("avx512f,avx512vnni")]], __m512,
          _mm512_castsi512_ps(_mm512_dpbusd_epi32(_mm512_castps_si512(sum), _mm512_castps_si512(x),
                                                  _mm512_castps_si512(x))))
GD_READER(avx2_read, [[gnu::target("avx2")]], 32)
GD_READER(avx512_read, [[gnu::target("avx512f")]], 64)
#endif

struct Probes {
  double (*chains)() = portable_f32;
  double flops_per_lane = 2;
  void (*read)(const void*, int64_t, int64_t) = portable_read;
};

// The family follows GEMMDISPATCH_ISA.
Probes probes_for([[maybe_unused]] const Device& device, DType type) {
  Probes probes;
#ifdef __x86_64__
  if (device.family.starts_with("avx2")) probes = {avx2_f32, 2, avx2_read};
  if (device.family.starts_with("avx512")) {
    probes = {avx512_f32, 2, avx512_read};
    if (type == DType::kBF16 && __builtin_cpu_supports("avx512bf16")) return {avx512_bf16, 4, avx512_read};
    if (is_integer(type) && __builtin_cpu_supports("avx512vnni")) return {avx512_i8, 8, avx512_read};
  }
#endif
  if (type == DType::kF64) probes.flops_per_lane = 1;
  if (is_integer(type)) probes.flops_per_lane = 4;  // pairs of 16-bit products
  return probes;
}

// What all threads together do in a millisecond, where `work(thread)` does a little and says how much.
double rate(int threads, double sample_ms, const std::function<double(int)>& work) {
  std::atomic<int> waiting = threads;
  std::atomic<double> total = 0;
  const auto run = [&](int thread) {
    for (--waiting; waiting > 0;) work(thread);
    for (const Elapsed warm_up; warm_up.ms() < sample_ms / 2;) work(thread);
    double done = 0;
    const Elapsed elapsed;
    while (elapsed.ms() < sample_ms) done += work(thread);
    total += done / elapsed.ms();
  };
  {
    std::vector<std::jthread> others;
    for (int thread = 1; thread < threads; ++thread) others.emplace_back(run, thread);
    run(0);
  }
  return total;
}

}  // namespace

Stopwatch arithmetic_ceiling(const Engine& engine, const Problem& problem, double sample_ms) {
  return [probes = probes_for(engine.device(), problem.a_type), threads = engine.threads(),
          flops = problem.flops(), sample_ms] {
    return flops / rate(threads, sample_ms, [&](int) { return probes.chains() * probes.flops_per_lane; });
  };
}

absl::StatusOr<Stopwatch> memory_ceiling(const Engine& engine, double bytes, double footprint,
                                         double sample_ms) {
  const int threads = engine.threads();
  const int64_t share = round_up(static_cast<int64_t>(footprint / threads) + 1, 4096);
  GD_ASSIGN_OR_RETURN(const std::shared_ptr<void> buffer, engine.allocate(share * threads));
  std::memset(buffer.get(), 1, share * threads);  // untouched pages are all one page
  const int64_t passes = ceil_div(1 << 20, share);
  return [=, read = probes_for(engine.device(), DType::kF32).read] {
    return bytes / rate(threads, sample_ms, [&](int thread) {
             read(static_cast<const std::byte*>(buffer.get()) + thread * share, share, passes);
             return static_cast<double>(share * passes);
           });
  };
}

}  // namespace gd
