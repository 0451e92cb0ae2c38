// Dot: one to eight rows against a B stored along K, on kernels/dot.cu.
#include <algorithm>
#include <bit>
#include <cmath>

#include "backends/cuda/strategies/strategies.h"
#include "core/arithmetic.h"

namespace gd::cuda {
namespace {

// The kernel's offsets within a row are 32-bit.
constexpr int64_t kMaxRowBytes = 1 << 30;

int tile_rows(const Problem& p) { return std::bit_ceil(static_cast<unsigned>(p.m)); }
int tile_columns(const Problem& p) { return tile_rows(p) >= kDotRowsForTwoColumns ? 2 : 1; }

class Dot : public Method {
 public:
  explicit Dot(const Gpu& gpu) : Method(gpu, "Dot") {}

  bool takes(const Call& call) const override {
    const Problem& p = call.problem;
    const int64_t row_bytes = p.k * call.input_size();
    return has_own_kernels(call) && p.m <= kDotMaxRows && !p.trans_a && p.trans_b && call.inputs_aligned() &&
           row_bytes % kFullAlignment == 0 && row_bytes <= kMaxRowBytes;
  }

  std::vector<Parameter> parameters() const override {
    return {
        {"lanes", {4, 8, 16, 32, 64, 128, 256, 512}}, {"threads", {64, 128, 256, 512}}, {"prefetch", {0, 1}}};
  }

  std::vector<Config> guesses(const Call& /*call*/) const override {
    std::vector<Config> configs;
    for (int lanes = 4; lanes <= 512; lanes *= 2) {
      configs.push_back({name(), {{"lanes", lanes}, {"threads", std::max(lanes, 256)}, {"prefetch", 1}}});
    }
    return configs;
  }

  double estimate_us(const Call& call, const Config& config) const override {
    const Problem& p = call.problem;
    const int64_t lanes = config.get("lanes");
    const int rows = tile_rows(p), sums = rows * tile_columns(p);
    const double rounds = ceil_div(p.k * call.input_size(), lanes * 64);
    const double products = sums * 16.0 / call.input_size() * (call.input_size() == 8 ? 7.63_fit : 1);
    const double instructions = 79.8_fit + 85.5_fit * sums + rounds * (128_fit + 12.8_fit * products);
    const double warps_per_sm = 1.0 * p.batch * ceil_div(p.n, tile_columns(p)) * lanes / 32 / hardware().sms;
    const double waves = std::ceil(warps_per_sm / (rows == 1 ? 36 : rows == 2 ? 28 : 16));
    // Few lanes read short runs of each row, and leave long-lived blocks to finish unevenly.
    const double traffic = (rows == 1 ? 0.819_fit : 0.917_fit) + 0.134_fit / lanes;
    const double tail = hardware().cycles_us(638_fit * rounds);
    return 0.534_fit + tail +
           overlapped(traffic * hardware().memory_us(p.bytes()),
                      hardware().cycles_us(warps_per_sm * instructions / 4),
                      hardware().cycles_us(waves * (rounds * 104_fit + 2.13_fit * instructions)));
  }

  PlanOrError plan(const Call& call, const Config& config) const override {
    const Problem& p = call.problem;
    const int lanes = config.get("lanes"), threads = config.get("threads");
    if (lanes > threads || lanes < tile_rows(p) * tile_columns(p)) {
      return absl::InvalidArgumentError("lanes must be at least a thread's sums, and at most threads");
    }
    const int64_t blocks_per_item = ceil_div(p.n, threads / lanes * tile_columns(p));
    const Grid grid{.blocks = blocks_per_item * p.batch,
                    .threads = threads,
                    .shared_bytes = threads * size_of(sum_type(p))};
    GD_RETURN_IF_ERROR(check_fits(hardware(), grid));
    DotArguments arguments{make_product(call), std::countr_zero(static_cast<unsigned>(lanes)),
                           Divisor(blocks_per_item)};
    arguments.product.prefetch = config.get("prefetch") != 0;
    return OneLaunchPlan<DotArguments>::create(gpu(), dot_kernel(p.a_type, tile_rows(p)), grid, arguments);
  }
};

}  // namespace

std::unique_ptr<Method> make_dot(const Gpu& gpu) { return std::make_unique<Dot>(gpu); }

}  // namespace gd::cuda
