#include "backends/cpu/search_space.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>

#include "backends/cpu/block_sizes.h"
#include "backends/cpu/cost.h"
#include "core/arithmetic.h"

namespace gd::cpu {
namespace {

// Less work than this is not worth a thread.
constexpr double kLeastTaskCycles = 2000;
// No way of splitting the work makes up for being this many times slower.
constexpr double kHopeless = 1.6;

// Up to this many vectors of columns, the idle lanes or the loads that folding saves can matter.
constexpr int64_t kFoldedVectors = 3;
constexpr int64_t kSmallN = 32;
// With more rows than this, transposing B is a small part of the work.
constexpr int64_t kRowsThatRepayTransposing = 256;

// Swapping pays by putting a small N on the side that kernels handle well when it is small, or by packing a
// small A where a large B would have to be transposed. It is also the only way to an unsigned B, which is
// what a column-major call with an unsigned A becomes.
bool worth_swapping(const Product& p, Kind kind) {
  if (p.packed || !is_blocked(kind)) return false;
  const bool spares_b = (kind == Kind::kReshapedOnlyRhs || kind == Kind::kReshaped) && p.b.k_contiguous() &&
                        p.m > 2 && p.m <= kRowsThatRepayTransposing && 2 * p.m <= p.n && p.k >= p.m;
  return (p.n <= kSmallN && p.n < p.m) || spares_b || p.b.type == DType::kU8;
}

class Ranking {
 public:
  Ranking(const Machine& machine, int threads, bool wide)
      : machine_(machine), threads_(threads), wide_(wide) {
    candidates_.reserve(32);
  }

  void add(Kind kind, const Product& p) {
    const Schedule base{.kind = kind, .swap = p.swapped};
    const size_t before = candidates_.size();
    add_split(p, base);
    if (threads_ == 1 || candidates_.size() == before) return;
    // One thread's time says whether more could pay for their start, and whether the strategy stands a
    // chance.
    const double alone = candidates_[before].cycles;
    best_alone_ = std::min(best_alone_, alone);
    if (!wide_ && (alone < kLeastTaskCycles || alone > kHopeless * best_alone_)) return;

    const auto split = [&](int64_t batch, int64_t m, int64_t n, int64_t k) {
      Schedule s = base;
      s.split_batch = batch, s.split_m = m, s.split_n = n, s.split_k = k;
      if (batch <= p.batch && m <= p.m && n <= p.n && k <= p.k) add_split(p, s);
    };
    const auto worthwhile = static_cast<int64_t>(std::min(alone / kLeastTaskCycles, 1e6));
    const int64_t tasks = std::clamp<int64_t>(worthwhile, 2, threads_);
    if (p.batch > 1) split(std::min(p.batch, tasks), 1, 1, 1);
    if (kind == Kind::kTiny || (!wide_ && p.batch >= 8 * tasks)) return;  // even enough
    // What the batch does not divide evenly among the threads is split within each item.
    const int64_t items = std::gcd(p.batch, tasks), each = tasks / items;
    if (each == 1) return;
    split(items, each, 1, 1);
    if (!is_blocked(kind)) return;
    split(items, 1, each, 1);
    split(items, 1, 1, each);
    if (const int64_t rows = squarest_rows(p, each); rows != 1 && rows != each)
      split(items, rows, each / rows, 1);
  }

  std::vector<Candidate> sorted() && {
    std::ranges::stable_sort(candidates_, {}, &Candidate::cycles);
    return std::move(candidates_);
  }

 private:
  // The grid of tasks that reads the least of A and B.
  static int64_t squarest_rows(const Product& p, int64_t tasks) {
    const auto edge = [&](int64_t rows) { return p.m / rows + p.n / (tasks / rows); };
    int64_t best = 1;
    for (int64_t rows = 2; rows <= tasks; ++rows) {
      if (tasks % rows == 0 && edge(rows) < edge(best)) best = rows;
    }
    return best;
  }

  // Chooses the tile and the blocks for a strategy and a split.
  void add_split(const Product& p, Schedule s) {
    if (s.kind == Kind::kShuffle) return add_if_valid(p, s);
    if (s.kind == Kind::kResident) return add_resident(p, s);
    const KernelSet* set = add_tiles(p, p, s);
    if (set == nullptr || !is_blocked(s.kind)) return;
    // Columns that leave half of a vector empty may cost less as dot products.
    if (const int64_t edge = edge_columns(*set, p, s);
        edge > 0 && 2 * edge <= set->lanes && p.k > set->lanes) {
      Product rest = p;
      rest.n -= edge;
      s.edge = 1;
      add_tiles(p, rest, s);
    }
  }

  void add_resident(const Product& p, Schedule s) {
    const int64_t lanes = machine_.lanes(p.out_type);
    const int64_t rows = std::min(p.m, lanes / std::max(p.n, p.k));
    const auto add = [&](int64_t mr, int64_t nr) {
      s.mr = mr, s.nr = nr;
      add_if_valid(p, s);
    };
    if (rows > 1) add(rows, lanes);
    if (2 * p.n <= lanes) add(1, lanes / 2);
    add(1, lanes);
  }

  // Adds the best tile for `tiled`, which is the product or all but its edge, and gives its kernels.
  const KernelSet* add_tiles(const Product& p, const Product& tiled, Schedule s) {
    const int64_t m = ceil_div(p.m, s.split_m), n = ceil_div(tiled.n, s.split_n),
                  k = ceil_div(p.k, s.split_k);
    const KernelSet* best_set = nullptr;
    Schedule best;
    double best_cycles = std::numeric_limits<double>::infinity();
    int64_t widest = 0;
    std::array<bool, kMaxVectors + 1> seen[kMaxFold + 1] = {};  // by fold and lanes
    for (const KernelSet* set : machine_.sets) {
      // Of sets that are alike in these, only the first can be named by a config.
      if (seen[set->fold][set->lanes] || !serves(*set, s.kind, p)) continue;
      seen[set->fold][set->lanes] = true;
      widest = std::max<int64_t>(widest, set->lanes);
      if (set->lanes < widest && n > (set->fold > 1 ? kFoldedVectors * widest : set->lanes)) continue;
      s.fold = set->fold;
      for (int vectors = 1; vectors <= kMaxVectors && (vectors / 2) * set->lanes < n; ++vectors) {
        int64_t rows = kMaxRows;
        while (rows > 0 && set->tiles[rows - 1][vectors - 1] == nullptr) --rows;
        if (rows == 0) continue;
        s.mr = ceil_div(m, ceil_div(m, rows));
        s.nr = vectors * set->lanes;
        if (wide_) add_if_valid(p, with_blocks(machine_, *set, tiled, s));
        // Narrower vectors win a tie: they cross fewer cache lines.
        const double cycles = tile_cycles(*set, p, s, m, n, std::min<int64_t>(k, 2048)) + set->lanes * 1e-3;
        if (cycles < best_cycles) best_set = set, best = s, best_cycles = cycles;
      }
    }
    if (best_set != nullptr && !wide_) add_if_valid(p, with_blocks(machine_, *best_set, tiled, best));
    return best_set;
  }

  void add_if_valid(const Product& p, const Schedule& s) {
    Blocking blocking;
    if (derive_blocking(machine_, p, s, blocking) != nullptr) return;
    candidates_.push_back({s, estimate_cycles(machine_, threads_, p, s, blocking)});
  }

  const Machine& machine_;
  int threads_;
  bool wide_;
  double best_alone_ = std::numeric_limits<double>::infinity();
  std::vector<Candidate> candidates_;
};

// 1, 2, 3, 4, 6, 8, 12 ... times `unit`, up to the first that reaches `size`.
std::vector<int64_t> ladder(int64_t unit, int64_t size, int64_t most) {
  std::vector<int64_t> values;
  for (int64_t step = 1; step * unit <= most;
       step += std::max<int64_t>(std::bit_floor<uint64_t>(step) / 2, 1)) {
    values.push_back(step * unit);
    if (values.back() >= size) break;
  }
  return values;
}

std::vector<int64_t> tile_widths(const Machine& machine, Kind kind, const Product& p) {
  if (kind == Kind::kResident) return {machine.lanes(p.out_type) / 2, machine.lanes(p.out_type)};
  std::vector<int64_t> widths;
  for (const KernelSet* set : machine.sets) {
    if (!serves(*set, kind, p) && !serves(*set, kind, swap_factors(p))) continue;
    for (int vectors = 1; vectors <= kMaxVectors; ++vectors) {
      if (set->tiles[0][vectors - 1] != nullptr) widths.push_back(vectors * set->lanes);
    }
  }
  std::ranges::sort(widths);
  widths.erase(std::unique(widths.begin(), widths.end()), widths.end());
  return widths;
}

std::vector<int64_t> values_of(const Field& field, const Machine& machine, int threads, Kind kind,
                               const Product& p) {
  const bool may_swap = worth_swapping(p, kind);
  const int64_t longer = std::max(p.m, p.n), rows = may_swap ? longer : p.m,
                columns = may_swap ? longer : p.n;
  const auto splits = [&](int64_t size) { return ladder(1, threads == 1 ? 1 : size, 4 * threads); };
  const auto member = field.member;
  if (member == &Schedule::mr) {
    std::vector<int64_t> heights(std::min<int64_t>(rows, kMaxRows));
    std::iota(heights.begin(), heights.end(), 1);
    return heights;
  }
  if (member == &Schedule::nr) return tile_widths(machine, kind, p);
  if (member == &Schedule::mc) return ladder(12, rows, 1536);
  if (member == &Schedule::nc) return ladder(32, columns, 4096);
  if (member == &Schedule::kc) return ladder(8, p.k, 16384);
  if (member == &Schedule::split_m) return splits(kind == Kind::kTiny ? 1 : rows);
  if (member == &Schedule::split_n) return splits(ceil_div(columns, 16));
  if (member == &Schedule::split_k) return splits(ceil_div(p.k, 64));
  if (member == &Schedule::split_batch) return splits(p.batch);
  if (member == &Schedule::prefetch) return {0, 256, 1024, 4096, 16384, 65536};
  if (member == &Schedule::order && kind == Kind::kDot) return {0, 1, 2};
  if (member == &Schedule::edge && kind == Kind::kDot) return {0};
  if (member == &Schedule::fold) {
    const bool narrow = (may_swap ? std::min(p.m, p.n) : p.n) <= kFoldedVectors * machine.lanes(DType::kF32);
    if (narrow && kind != Kind::kNative && kind != Kind::kDot) return {1, 2, 4};
    return {1};
  }
  if (member == &Schedule::swap && !may_swap) return {0};
  return {0, 1};
}

}  // namespace

std::vector<Candidate> rank_schedules(const Machine& machine, int threads, const Product& product,
                                      bool wide) {
  Ranking ranking(machine, threads, wide);
  for (const Kind kind : kKinds) {
    ranking.add(kind, product);
    if (worth_swapping(product, kind)) ranking.add(kind, swap_factors(product));
  }
  return std::move(ranking).sorted();
}

std::vector<Strategy> list_strategies(const Machine& machine, int threads, const Product& product) {
  const std::vector<Candidate> candidates = rank_schedules(machine, threads, product, /*wide=*/false);
  std::vector<Strategy> strategies;
  for (const Kind kind : kKinds) {
    if (std::ranges::none_of(candidates, [&](const Candidate& c) { return c.schedule.kind == kind; }))
      continue;
    Strategy& strategy = strategies.emplace_back(Strategy{.name = std::string(name_of(kind))});
    for (const Field& field : fields_of(kind)) {
      strategy.parameters.push_back(
          {std::string(field.name), values_of(field, machine, threads, kind, product)});
    }
  }
  return strategies;
}

}  // namespace gd::cpu
