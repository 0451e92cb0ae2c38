// Warpgroup: 16-bit products on Hopper's tensor cores, on kernels/warpgroup.cu.
#include <algorithm>
#include <cmath>

#include "backends/cuda/strategies/strategies.h"
#include "backends/cuda/strategies/warpgroup_tiling.h"
#include "core/arithmetic.h"

namespace gd::cuda {
namespace {

// Coordinates are 32-bit, and a tile may reach past an edge.
constexpr int64_t kMaxExtent = 1 << 30;
// The copy engine's limit on a pitch.
constexpr int64_t kMaxPitch = int64_t{1} << 40;
constexpr int64_t kStageCounts[] = {2, 3, 4, 5, 6, 8, 12, kWarpgroupMaxStages};

Tensor as_tensor(const Product& product, const Input& input, int places) {
  const uint64_t side = input.side, k = product.k;
  const uint64_t row_pitch = input.row_pitch, item_pitch = input.item_pitch;
  return {.data = input.data,
          .sizes = {input.along_k ? k : side, input.along_k ? side : k,
                    item_pitch == 0 ? 1 : static_cast<uint64_t>(product.batch)},
          .pitches = {row_pitch, item_pitch == 0 ? row_pitch : item_pitch},
          .box_rows = static_cast<uint32_t>(input.along_k ? places : kWarpgroupStep)};
}

class WarpgroupPlan : public Plan {
 public:
  WarpgroupPlan(const Gpu& gpu, const Launcher<WarpgroupArguments>& launch, const Grid& grid,
                const WarpgroupArguments& arguments, int tile_n)
      : arguments_(arguments), gpu_(gpu), launch_(launch), grid_(grid), tile_n_(tile_n) {}

  absl::Status run(const Operands& operands) const override {
    WarpgroupArguments arguments = arguments_;
    Product& product = arguments.product;
    bind(operands, product);
    if (product.a.alignment == kFullAlignment) {
      GD_RETURN_IF_ERROR(gpu_.describe(as_tensor(product, product.a, arguments.a_rows), arguments.a_map));
    }
    if (product.b.alignment == kFullAlignment) {
      GD_RETURN_IF_ERROR(gpu_.describe(as_tensor(product, product.b, tile_n_), arguments.b_map));
    }
    return launch_(grid_, arguments, operands.stream);
  }

 private:
  WarpgroupArguments arguments_;
  const Gpu& gpu_;
  Launcher<WarpgroupArguments> launch_;
  Grid grid_;
  int tile_n_;
};

class Warpgroup : public Method {
 public:
  explicit Warpgroup(const Gpu& gpu) : Method(gpu, "Warpgroup") {}

  bool takes(const Call& call) const override {
    const Problem& p = call.problem;
    const Strides& s = call.strides;
    return hardware().major == 9 && call.input_size() == 2 && p.k > 0 &&
           std::max({p.m, p.n, p.k, p.batch}) <= kMaxExtent &&
           2 * std::max({s.lda, s.ldb, s.batch_a, s.batch_b}) < kMaxPitch;
  }

  std::vector<Parameter> parameters() const override {
    return {{"tile_m", {64, 128}},
            {"tile_n", {32, 64, 96, 128, 192, 256}},
            {"split_k", {1, 2, 3, 4, 6, 7, 8}},
            {"stages", {std::begin(kStageCounts), std::end(kStageCounts)}},
            {"prefetch_mb", {0, 4, 8, 16}}};
  }

  std::vector<Config> guesses(const Call& call) const override {
    std::vector<Config> configs;
    for (const int tile_m : {64, 128}) {
      for (const int tile_n : {32, 64, 96, 128, 192, 256}) {
        for (const int splits : {1, 2, 3, 4, 6, 8}) {
          const Tiling tiling(call, tile_m, tile_n, splits);
          const bool oversized =
              (tile_m > 64 && call.problem.m <= 64) || (tile_n > 64 && call.problem.n <= tile_n / 2);
          const bool needless_split = splits > 1 && (tiling.steps < 2 || !tiling.every_split_has_work() ||
                                                     tiling.tiles * splits > 4 * hardware().sms);
          if (oversized || needless_split || (!call.problem.trans_b && tile_n % 64 != 0)) continue;
          add_guesses(tiling, configs);
        }
      }
    }
    return configs;
  }

  double estimate_us(const Call& call, const Config& config) const override {
    return estimate_warpgroup_us(hardware(), call, Tiling(call, config), config.get("stages"));
  }

  PlanOrError plan(const Call& call, const Config& config) const override {
    const Problem& p = call.problem;
    const Tiling t(call, config);
    const int stages = config.get("stages");
    if (!p.trans_b && t.tile_n % kWarpgroupStep != 0) {
      return absl::InvalidArgumentError("tile_n must be a multiple of 64 unless B is stored along K");
    }
    if (t.tile_m > kWarpgroupRows && p.m <= kWarpgroupRows) {
      return absl::InvalidArgumentError("the second warpgroup would have no rows");
    }
    if (!t.every_split_has_work()) return absl::InvalidArgumentError("K is too short for so many splits");
    Grid grid{t.tiles * t.splits, t.threads, t.shared_bytes(stages), t.splits};
    GD_RETURN_IF_ERROR(check_fits(hardware(), grid));
    // Without a split, blocks stay and take tile after tile, so that loads run ahead into the next one.
    if (t.splits == 1)
      grid.blocks = std::min<int64_t>(t.tiles, t.resident(hardware(), stages) * hardware().sms);

    GD_ASSIGN_OR_RETURN(const auto launch,
                        Launcher<WarpgroupArguments>::load(gpu(), warpgroup_kernel(t.tile_n)));
    const double bytes_per_step = 1.0 * p.batch * (p.m + p.n) * kWarpgroupRowBytes * t.splits;
    WarpgroupArguments arguments{
        .product = make_product(call),
        .bf16 = p.a_type == DType::kBF16,
        .consumers = t.tile_m / kWarpgroupRows,
        .a_rows = t.a_rows,
        .stage_bytes = t.stage_bytes(),
        .stages = stages,
        .splits = Divisor(t.splits),
        .steps = static_cast<int>(t.all_steps),
        .steps_per_split = static_cast<int>(t.steps),
        .prefetch_steps =
            launch.overlaps()
                ? static_cast<int>(std::ceil((config.get("prefetch_mb") << 20) / bytes_per_step))
                : 0,
        .exchange_offset = stages * t.stage_bytes(),
        .bias_offset = stages * t.stage_bytes() + t.exchange_bytes(),
        .barrier_offset = stages * t.stage_bytes() + t.exchange_bytes() + t.bias_bytes(),
        .tiles = static_cast<uint32_t>(t.tiles),
        .row_tiles = static_cast<int>(t.row_tiles),
        .tiles_per_item = Divisor(t.row_tiles * t.column_tiles),
        .tiles_per_band = Divisor(kWarpgroupBand * t.column_tiles)};
    return std::make_unique<WarpgroupPlan>(gpu(), launch, grid, arguments, t.tile_n);
  }

 private:
  // The deepest ring for each number of blocks that can share an SM.
  void add_guesses(const Tiling& tiling, std::vector<Config>& configs) const {
    const int64_t useful = tiling.steps * ceil_div(tiling.tiles * tiling.splits, hardware().sms);
    int fewest = 0;
    for (size_t i = std::size(kStageCounts); i-- > 0;) {
      const int stages = kStageCounts[i];
      if (i > 0 && kStageCounts[i - 1] >= useful) continue;
      const int resident = tiling.resident(hardware(), stages);
      if (resident <= fewest || (stages == 2 && useful > 4)) continue;
      fewest = resident;
      configs.push_back({name(),
                         {{"tile_m", tiling.tile_m},
                          {"tile_n", tiling.tile_n},
                          {"split_k", tiling.splits},
                          {"stages", stages},
                          {"prefetch_mb", 8}}});
    }
  }
};

}  // namespace

std::unique_ptr<Method> make_warpgroup(const Gpu& gpu) { return std::make_unique<Warpgroup>(gpu); }

}  // namespace gd::cuda
