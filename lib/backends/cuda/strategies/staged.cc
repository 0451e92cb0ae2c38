// Staged: divides a call among the blocks of kernels/staged.cu, and lays out their shared memory.
#include <algorithm>
#include <cmath>

#include "backends/cuda/strategies/strategies.h"
#include "core/arithmetic.h"

namespace gd::cuda {
namespace {

// Past this, a product has enough arithmetic for a pipelined kernel to win.
constexpr int64_t kMaxK = 128;
constexpr int64_t kMaxColumns = 256;

// A block's part of the problem.
struct Share {
  int64_t items, rows, columns;
  int64_t blocks(const Problem& p) const {
    return ceil_div(p.batch, items) * ceil_div(p.m, rows) * ceil_div(p.n, columns);
  }
};

// As many whole items as move about `bytes`, or else as many rows of one.
Share choose_share(const Call& call, int64_t bytes) {
  const Problem& p = call.problem;
  const int64_t columns = std::min(p.n, kMaxColumns);
  const int64_t row_bytes = p.k * call.input_size() + columns * size_of(p.out_type);
  const int64_t b_bytes = p.k * columns * call.input_size();
  if (p.m > kStagedWarpTile && p.m > bytes / row_bytes) {
    // In sixteens, which keeps the alignment of an A that is not stored along K.
    const int64_t rows = round_up(ceil_div(p.m, ceil_div(p.m * row_bytes, bytes)), kStagedWarpTile);
    return {1, std::min(p.m, rows), columns};
  }
  return {std::clamp<int64_t>(bytes / (p.m * row_bytes + b_bytes), 1, p.batch), p.m, columns};
}

// An odd multiple of 16 bytes, so that the same place in neighbouring rows falls in different banks.
int64_t skewed(int64_t bytes) { return round_up(bytes, 16) | 16; }

// Lays out `places` of an input's side at the end of shared memory, and moves the end past them.
StagedInput lay_out(const Input& input, int size, int64_t k, int64_t places, int64_t items, int& end) {
  const int64_t rows = input.along_k ? places : k;
  const int64_t row_bytes = (input.along_k ? k : places) * size;
  if (input.item_pitch == 0) items = 1;
  // The last block may have fewer places, and its items would then not touch.
  const bool items_touch = places == input.side && input.item_pitch == rows * row_bytes;
  const bool contiguous = (rows == 1 || input.row_pitch == row_bytes) && (items == 1 || items_touch);

  StagedInput layout{.copy = contiguous ? StagedInput::kFlat : StagedInput::kElements,
                     .offset = end,
                     .row_pitch = static_cast<int>(row_bytes),
                     .copies_per_row = Divisor(row_bytes / size),
                     .rows_per_item = Divisor(rows)};
  int64_t item_bytes = rows * row_bytes;
  // Short rows that are contiguous stay so: spreading them out would waste most of each copy.
  if (input.alignment == kFullAlignment && (row_bytes % 16 == 0 || !contiguous)) {
    layout.copy = StagedInput::kChunks;
    layout.row_pitch = skewed(row_bytes);
    layout.copies_per_row = Divisor(ceil_div(row_bytes, 16));
    item_bytes = skewed(rows * layout.row_pitch);
  }
  layout.item_pitch = items == 1 ? 0 : item_bytes;
  // A flat copy may start up to 15 bytes in.
  end += round_up(items * item_bytes, 16) + 16;
  return layout;
}

class Staged : public Method {
 public:
  explicit Staged(const Gpu& gpu) : Method(gpu, "Staged") {}

  bool takes(const Call& call) const override { return has_own_kernels(call) && call.problem.k <= kMaxK; }

  std::vector<Parameter> parameters() const override {
    return {{"tile_m", {1, 4, kStagedWarpTile}},
            {"tile_n", {1, 2, 4, 8, kStagedWarpTile}},
            {"block_kb", {1, 2, 4, 8, 16, 32, 64}},
            {"threads", {64, 128, 256}},
            {"prefetch", {0, 1}}};
  }

  std::vector<Config> guesses(const Call& call) const override {
    constexpr int kTiles[][2] = {{1, 1}, {4, 1}, {4, 2}, {4, 4}, {4, 8}, {kStagedWarpTile, kStagedWarpTile}};
    std::vector<Config> configs;
    for (const auto& [tile_m, tile_n] : kTiles) {
      if (staged_kernel(call.problem.a_type, tile_m, tile_n).entry == nullptr) continue;
      for (const int kilobytes : {2, 4, 8, 16, 32}) {
        configs.push_back({name(),
                           {{"tile_m", tile_m},
                            {"tile_n", tile_n},
                            {"block_kb", kilobytes},
                            {"threads", 128},
                            {"prefetch", 1}}});
      }
    }
    return configs;
  }

  double estimate_us(const Call& call, const Config& config) const override {
    const Problem& p = call.problem;
    const Share share = choose_share(call, config.get("block_kb") << 10);
    const int64_t tile_m = config.get("tile_m"), tile_n = config.get("tile_n");
    const bool by_warps = tile_m == kStagedWarpTile;
    const bool wide = call.input_size() == 8;
    const int64_t tiles_per_item = ceil_div(share.rows, tile_m) * ceil_div(share.columns, tile_n);
    const int64_t turns = ceil_div(share.items * tiles_per_item, by_warps ? 1 : 32);
    const int64_t run = by_warps ? 4 : tile_n;
    const bool ragged = p.n % run != 0;  // so stores go element by element
    const double turn = (by_warps ? 210_fit + 234_fit * ceil_div(p.k, 16)
                                  : 51.7_fit + 14.1_fit * tile_m +
                                        p.k * (wide ? 1.6_fit : 1) *
                                            (2.15_fit * (tile_m + tile_n) + 2.1_fit * tile_m * tile_n)) +
                        (ragged ? 11.8_fit * (by_warps ? 8 : tile_m * tile_n) : 0);

    const double staged_bytes = share.items * (share.rows + share.columns) * p.k * call.input_size();
    const bool by_elements = p.trans_a && call.align_a < kFullAlignment;
    const double resident =
        std::clamp(std::floor(hardware().shared_per_sm / (1.2 * staged_bytes + 1100)), 1.0, wide ? 5.0 : 8.0);
    const double per_sm = ceil_div(share.blocks(p), hardware().sms);
    const double work =
        per_sm * (turns * turn + 1220_fit + (by_elements ? 0.0416_fit : 0.0401_fit) * staged_bytes) / 4;
    const double wait =
        std::ceil(per_sm / resident) * (17.7_fit + 0.0185_fit * staged_bytes +
                                        1.67_fit * turn * ceil_div(turns, config.get("threads") / 32));
    // L2 takes a 32-byte sector as often as stores touch it.
    const int64_t visits = (!by_warps && tiles_per_item < 32 ? std::min(tile_m, share.rows) : 1) *
                           (ragged ? std::min(run, p.n) : 1);
    const double sectors = 1.0 * p.batch * p.m * p.n * std::min(visits * size_of(p.out_type) / 32.0, 1.0);
    // The last blocks run with the card half idle, and the longer the more each has to do.
    const double tail = hardware().cycles_us(0.0474_fit * staged_bytes + 0.537_fit * turns * turn);
    return 0.537_fit + tail +
           overlapped(0.819_fit * hardware().memory_us(p.bytes()), hardware().cycles_us(work),
                      hardware().cycles_us(wait), hardware().cycles_us(1.84_fit * sectors / hardware().sms));
  }

  PlanOrError plan(const Call& call, const Config& config) const override {
    const Problem& p = call.problem;
    const Share share = choose_share(call, config.get("block_kb") << 10);
    const int tile_m = config.get("tile_m"), tile_n = config.get("tile_n");
    Grid grid{.blocks = share.blocks(p), .threads = static_cast<int>(config.get("threads"))};
    GD_RETURN_IF_ERROR(check_fits(hardware(), grid));

    StagedArguments arguments{.product = make_product(call),
                              .items = static_cast<int>(share.items),
                              .rows = static_cast<int>(share.rows),
                              .columns = static_cast<int>(share.columns),
                              .row_blocks = Divisor(ceil_div(p.m, share.rows)),
                              .column_blocks = Divisor(ceil_div(p.n, share.columns)),
                              .row_tiles = Divisor(ceil_div(share.rows, tile_m)),
                              .column_tiles = Divisor(ceil_div(share.columns, tile_n))};
    arguments.product.prefetch = config.get("prefetch") != 0;
    arguments.a =
        lay_out(arguments.product.a, call.input_size(), p.k, share.rows, share.items, grid.shared_bytes);
    arguments.b =
        lay_out(arguments.product.b, call.input_size(), p.k, share.columns, share.items, grid.shared_bytes);
    return OneLaunchPlan<StagedArguments>::create(gpu(), staged_kernel(p.a_type, tile_m, tile_n), grid,
                                                  arguments);
  }
};

}  // namespace

std::unique_ptr<Method> make_staged(const Gpu& gpu) { return std::make_unique<Staged>(gpu); }

}  // namespace gd::cuda
