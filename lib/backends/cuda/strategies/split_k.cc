// SplitK: a small C from a long K, on kernels/split_k.cu. It takes any call, so it is also the last resort.
#include <algorithm>
#include <bit>
#include <optional>

#include "backends/cuda/strategies/finisher.h"
#include "backends/cuda/strategies/strategies.h"
#include "core/arithmetic.h"

namespace gd::cuda {
namespace {

struct Division {
  int64_t column_tiles;
  int64_t tiles_per_block;
  int64_t tile_groups;
  int64_t k_per_split;
  int64_t splits;

  int64_t lanes() const { return kSplitKThreads / tiles_per_block; }
  int64_t blocks(const Problem& p) const { return p.batch * tile_groups * splits; }
};

// K is split only as far as it takes to fill the card, which also bounds the workspace.
Division divide(const Hardware& hardware, const Problem& p, const Config& config) {
  Division d{.column_tiles = ceil_div(p.n, kSplitKTile)};
  const int64_t tiles = ceil_div(p.m, kSplitKTile) * d.column_tiles;
  d.tiles_per_block = std::bit_ceil<uint64_t>(std::min(tiles, config.get("tiles")));
  d.tile_groups = ceil_div(tiles, d.tiles_per_block);
  const int64_t wanted =
      std::max<int64_t>(hardware.sms * config.get("blocks_per_sm") / (p.batch * d.tile_groups), 1);
  d.k_per_split = round_up(ceil_div(p.k, wanted), d.lanes() * kSplitKTile);
  d.splits = ceil_div(p.k, d.k_per_split);
  return d;
}

class SplitKPlan : public Plan {
 public:
  SplitKPlan(const Launcher<SplitKArguments>& launch, const Grid& grid, const SplitKArguments& arguments,
             const std::optional<Finisher>& finisher, size_t workspace_bytes)
      : launch_(launch),
        grid_(grid),
        arguments_(arguments),
        finisher_(finisher),
        workspace_bytes_(workspace_bytes) {}

  size_t workspace_bytes() const override { return workspace_bytes_; }

  absl::Status run(const Operands& operands) const override {
    SplitKArguments arguments = arguments_;
    bind(operands, arguments.product);
    if (finisher_) arguments.partial_sums = operands.workspace;
    GD_RETURN_IF_ERROR(launch_(grid_, arguments, operands.stream));
    return finisher_ ? finisher_->run(operands, operands.workspace) : absl::OkStatus();
  }

 private:
  Launcher<SplitKArguments> launch_;
  Grid grid_;
  SplitKArguments arguments_;
  std::optional<Finisher> finisher_;
  size_t workspace_bytes_;
};

class SplitK : public Method {
 public:
  explicit SplitK(const Gpu& gpu) : Method(gpu, "SplitK") {}

  bool takes(const Call& call) const override { return has_own_kernels(call); }

  std::vector<Parameter> parameters() const override {
    return {{"tiles", {1, 4, 16, 64, 256}}, {"blocks_per_sm", {0, 1, 2, 4}}};
  }

  std::vector<Config> guesses(const Call& /*call*/) const override {
    std::vector<Config> configs;
    for (const int tiles : {4, 16, 64, 256}) {
      for (const int blocks : {0, 1, 2})
        configs.push_back({name(), {{"tiles", tiles}, {"blocks_per_sm", blocks}}});
    }
    return configs;
  }

  double estimate_us(const Call& call, const Config& config) const override {
    const Problem& p = call.problem;
    const Division d = divide(hardware(), p, config);
    const int line = std::min(kSplitKTile * call.input_size(), kFullAlignment);
    const int scalar_inputs = (call.align_a < line ? 1 : 0) + (call.align_b < line ? 1 : 0);
    const double rounds =
        1.0 * d.k_per_split / (d.lanes() * kSplitKTile) * (call.input_size() == 8 ? 3.42_fit : 1);
    // Along K, a thread's loads are a row apart.
    const int strided_inputs = (p.trans_a ? 0 : 1) + (p.trans_b ? 1 : 0);
    const double work = ceil_div(d.blocks(p), hardware().sms) *
                        (767_fit + rounds * (450_fit + 134_fit * strided_inputs + 196_fit * scalar_inputs));
    const double wait = ceil_div(d.blocks(p), int64_t{2} * hardware().sms) *
                        (rounds * (1920_fit + 46.6_fit * strided_inputs + 52_fit * scalar_inputs) +
                         23.1_fit * d.lanes() + 521_fit * ceil_div(16, d.lanes()));
    const double finish =
        d.splits == 1 ? 0 : 1.68_fit + hardware().cycles_us(55.9_fit * p.batch * p.m * p.n / hardware().sms);
    return 0.623_fit + finish +
           overlapped(1.19_fit * hardware().memory_us(p.bytes()), hardware().cycles_us(work),
                      hardware().cycles_us(wait));
  }

  PlanOrError plan(const Call& call, const Config& config) const override {
    const Problem& p = call.problem;
    const Division d = divide(hardware(), p, config);
    const int sum_size = size_of(sum_type(p));
    const Grid grid{.blocks = d.blocks(p),
                    .threads = kSplitKThreads,
                    .shared_bytes = kSplitKTile * kSplitKTile * (kSplitKThreads + 1) * sum_size};
    GD_RETURN_IF_ERROR(check_fits(hardware(), grid));
    if (d.tile_groups * d.tiles_per_block > kMaxIndex)
      return absl::InvalidArgumentError("C has too many tiles");
    GD_ASSIGN_OR_RETURN(const auto launch, Launcher<SplitKArguments>::load(gpu(), split_k_kernel(p.a_type)));
    const SplitKArguments arguments{.product = make_product(call),
                                    .k_per_split = d.k_per_split,
                                    .tile_bits = std::countr_zero<uint64_t>(d.tiles_per_block),
                                    .column_tiles = Divisor(d.column_tiles),
                                    .tile_groups = Divisor(d.tile_groups),
                                    .splits = Divisor(d.splits)};
    if (d.splits == 1) return std::make_unique<SplitKPlan>(launch, grid, arguments, std::nullopt, 0);
    GD_ASSIGN_OR_RETURN(const Finisher finisher, Finisher::create(gpu(), call, d.splits, p.n, p.m * p.n));
    return std::make_unique<SplitKPlan>(launch, grid, arguments, finisher,
                                        p.batch * p.m * p.n * d.splits * sum_size);
  }
};

}  // namespace

std::unique_ptr<Method> make_split_k(const Gpu& gpu) { return std::make_unique<SplitK>(gpu); }

}  // namespace gd::cuda
