// Rules of thumb from the caches' sizes. Where warm and cold operands want different settings, they take
// one that loses little on either.
#include "backends/cpu/block_sizes.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace gd::cpu {
namespace {

// Asking for a line takes a cycle or two even if it is near. That is small beside this much arithmetic for
// each line; beside the second amount it pays only for far operands.
constexpr double kCyclesThatHideLookahead = 7, kCyclesThatHideFarLookahead = 2;
// Fetching this much from memory takes far longer than a probe.
constexpr int64_t kLeastProbedBytes = 160 << 10;
// Up to this many rows, each cache line of B is used up faster than L3 can supply the next.
constexpr int64_t kFewestRows = 4;
// Bytes ahead, at least: what the arithmetic uses up while memory answers.
constexpr int64_t kDotPrefetch = 4096;
// A side of C that a tile or two cover.
constexpr int64_t kShortSide = 64;
constexpr int64_t kMostRowTiles = 256, kMostColumns = 4096, kMostPrefetch = 1 << 20;

class BlockRules {
 public:
  BlockRules(const Machine& machine, const KernelSet& set, const Product& p, Schedule& s)
      : machine_(machine),
        p_(p),
        s_(s),
        m_(ceil_div(p.m, s.split_m)),
        n_(round_up(ceil_div(p.n, s.split_n), s.nr)),
        k_(std::max<int64_t>(ceil_div(p.k, s.split_k), 1)),
        a_size_(set.a.element_bytes),
        b_size_(set.b.element_bytes),
        room_(machine.l2 / 2),
        cycles_per_line_(0.5 * m_ * n_ * k_ * set.multiplies / (set.lanes * set.depth) /
                         (p.bytes(m_, n_, k_) / kCacheLine)),
        probes_(!outgrows_l2() && p.batch == 1 &&
                std::max(m_ * k_ * a_size_, b_bytes()) >= kLeastProbedBytes),
        looks_ahead_((outgrows_l2() || probes_) &&
                     cycles_per_line_ >=
                         (is_far() || probes_ ? kCyclesThatHideFarLookahead : kCyclesThatHideLookahead)) {}

  void apply() {
    if (s_.kind == Kind::kDot) {
      streams_b_past_few_rows() ? for_streamed_dot_products() : for_dot_products();
    } else if (s_.kind == Kind::kNative && k_ * p_.b.k_stride > room_ && p_.b.k_stride > 512) {
      for_long_rows_of_b();
    } else if (s_.kind != Kind::kReshaped && !p_.packed && p_.a.k_contiguous() && n_ <= 2 * s_.nr &&
               m_ > kShortSide && m_ * k_ * a_size_ >= kLeastProbedBytes) {
      for_long_rows_of_a();
    } else {
      for_panels_of_b();
    }
    s_.mc = std::min({s_.mc, round_up(m_, s_.mr), kMostRowTiles * s_.mr});
    s_.nc = std::min(s_.nc, kMostColumns);
    s_.prefetch = std::min(s_.prefetch, kMostPrefetch);
    // A probe would misjudge a far operand of which a part is cached.
    s_.probe = (s_.probe != 0 || probes_) && (s_.lookahead != 0 || s_.prefetch != 0) && !is_far();
  }

 private:
  bool outgrows_l2() const {
    return p_.bytes(m_, n_, k_) * ceil_div(p_.batch, s_.split_batch) > machine_.l2 * 0.75;
  }
  // Whether the operands are unlikely to be in L3, which other cores share.
  bool is_far() const { return p_.bytes(p_.m, p_.n, p_.k) * p_.batch > machine_.l3 / 2.0; }
  bool streams_b_past_few_rows() const {
    return m_ > 2 && m_ <= kFewRows && n_ > kShortSide && p_.b.k_contiguous() && b_bytes() > machine_.l2;
  }
  bool has_wide_vectors() const { return machine_.kernels->vector_bytes == kMaxVectorBytes; }
  int64_t b_bytes() const { return k_ * n_ * b_size_; }
  int64_t columns_within(int64_t bytes) const { return std::clamp(bytes / (s_.kc * b_size_), s_.nr, n_); }
  int64_t rows_within(int64_t bytes) const { return std::max(bytes / (s_.kc * a_size_), s_.mr); }

  // Short rows end before the hardware's prefetcher is up to speed, so a tile asks for the next one's.
  void prefetch_next_dot_tile() {
    const int64_t tile = s_.nr * std::max<int64_t>(p_.b.line_stride, 1);
    s_.prefetch = round_up(kDotPrefetch, tile);
    // Several tiles of narrow elements hide it, and gain from it even in L3.
    s_.probe = m_ <= s_.mr || b_bytes() <= machine_.l2 || b_size_ >= 4;
  }

  // While requests for B wait for memory they hold up every miss of L1, so A must stay there with room to
  // spare.
  void for_streamed_dot_products() {
    s_.order = 1;
    s_.mc = round_up(m_, s_.mr);
    s_.nc = 1024;
    s_.nr = std::min<int64_t>(s_.nr, 4);
    s_.kc = std::min(k_, machine_.l1 / (m_ <= kFewestRows && a_size_ == b_size_ ? 3 : 2) / (m_ * a_size_));
    prefetch_next_dot_tile();
  }

  // The smaller side stays in cache, and the larger is read once.
  void for_dot_products() {
    s_.order = m_ <= n_;
    const int64_t few = std::min(m_, n_);
    // Either all of that side stays in L1, or else a tile's share of the other does.
    const int64_t depth_for_all = machine_.l1 * 2 / 3 / (few * a_size_);
    const int64_t depth_for_tile = machine_.l1 / 2 / (s_.order == 1 ? s_.nr * b_size_ : s_.mr * a_size_);
    const int64_t least_depth = kLeastDotSteps * machine_.kernels->vector_bytes / a_size_;
    s_.kc =
        depth_for_all >= least_depth ? depth_for_all : std::min(depth_for_tile, room_ / 2 / (few * a_size_));
    s_.kc = std::min(k_, std::max(s_.kc, least_depth));
    s_.lookahead =
        looks_ahead_ && (few > (probes_ ? kFewRows : kFewRows / 2) || s_.order == 0 || n_ <= kShortSide);
    if (s_.lookahead != 0 && std::max(m_, n_) <= 2 * kShortSide) s_.kc = std::min(s_.kc, least_depth);
    const bool b_streams = s_.order == 1 && p_.b.k_contiguous();
    const int64_t streamed_columns = s_.lookahead != 0 ? 64 : s_.kc < k_ ? 256 : n_;
    s_.nc = b_streams ? std::min(n_, streamed_columns) : columns_within(room_);
    s_.mc = s_.order == 1 ? rows_within(room_) : (s_.lookahead != 0 ? 4 : 16) * s_.mr;
    if (s_.lookahead != 0) return;
    if (few <= 2 && k_ * b_size_ >= kLongRow / 2 && p_.bytes(m_, n_, k_) > 2 * machine_.l1) {
      // The caches and memory serve a few long streams best.
      constexpr int64_t kStreams = 2;
      int64_t& long_side = s_.order == 1 ? s_.nr : s_.mr;
      long_side = std::min(long_side, kStreams);
      if (b_streams) s_.order = 2, s_.nc = n_;
      // If K must be cut anyway, the short side should stay in L1 beside those streams.
      if (s_.kc < k_ && !is_far() && std::max(m_, n_) > 4 * kStreams)
        s_.kc = std::max(s_.kc / 4, least_depth);
    } else if (b_streams && m_ > 2 && b_bytes() >= kLeastProbedBytes && p_.batch == 1) {
      if (is_far()) s_.nr = std::min<int64_t>(s_.nr, 4);
      prefetch_next_dot_tile();
    }
  }

  // Whether a tile takes so much of each of B's rows that it can go far down its columns.
  bool tile_is_wide(bool shares_sets) const {
    const int64_t tile_bytes = s_.nr * b_size_;
    const bool exceeds_l3 = 1.0 * p_.k * p_.n * b_size_ > machine_.l3;
    if (m_ == 1) return tile_bytes >= 512 ? !(shares_sets && exceeds_l3) : !(shares_sets || is_far());
    return tile_bytes >= (exceeds_l3 && p_.b.k_stride % kCacheLine == 0 ? 256 : 512);
  }

  // B is read where it lies, and its rows are so long that few of them fit the caches and the TLB at once.
  void for_long_rows_of_b() {
    s_.order = 1;
    s_.mc = std::min(m_, 32 * s_.mr);
    s_.nc = std::clamp(room_ / (s_.mc * a_size_), s_.nr, n_);
    s_.lookahead = looks_ahead_ && m_ > kFewRows;
    const bool shares_sets = p_.b.k_stride % kL1Way == 0;
    const bool in_l2 = b_bytes() <= 2 * machine_.l2;  // much of it, at least
    const bool long_rows = n_ * b_size_ >= kLongRow;
    const bool one_band = m_ > 1 && m_ <= kFewestRows && k_ <= 32 && !in_l2;
    const bool short_rows = m_ <= kFewestRows && !long_rows && (m_ == 1 || !is_far());
    if (s_.lookahead != 0) {
      // The fewer the rows, the sooner a block is needed after it was asked for.
      const bool few = m_ <= 2 * kFewRows;
      s_.kc = std::min(k_, few ? 128 : 1024 / b_size_);
      s_.nc = columns_within(std::min(few ? room_ / 5 : room_ / 2, b_bytes() / 8));
    } else if (m_ <= s_.mr && !one_band && (in_l2 || short_rows || tile_is_wide(shares_sets))) {
      // B is read once, so it need not stay: each tile goes far down its columns. The hardware follows a
      // single row's loads well, unless they are few and share sets.
      s_.kc = 1024;
      s_.prefetch = m_ == 1 && (in_l2 || s_.nr * b_size_ >= 512 || !shares_sets) ? 0 : 6 * p_.b.k_stride;
      s_.probe = in_l2;
    } else if (m_ == 1) {
      // From here on, a band of rows is crossed from left to right, and the sums wait in L2 between bands.
      s_.kc = 16;  // few enough rows for the hardware to stream each
    } else if (m_ <= kFewestRows && long_rows) {
      s_.kc = 32;
      s_.prefetch = 512;
    } else if (m_ <= kFewRows) {
      s_.kc = shares_sets && m_ > kFewRows / 2 ? 128 : 64;
      s_.prefetch = 256;
    } else {
      s_.kc = 256;
      s_.prefetch = 8 * p_.b.k_stride;
    }
  }

  // B is narrow and stays in L2, while a tile's rows of A are each read once from end to end. The hardware
  // follows such streams well, so looking ahead pays only where it costs next to nothing.
  void for_long_rows_of_a() {
    s_.kc = std::min(k_, room_ / (n_ * b_size_));
    s_.nc = n_;
    s_.order = n_ <= s_.nr;
    // Rows of a page or more need no help, if there is too little arithmetic to hide it behind.
    const bool costs_little = cycles_per_line_ >= kCyclesThatHideLookahead;
    s_.lookahead = costs_little || (cycles_per_line_ >= kCyclesThatHideFarLookahead &&
                                    s_.kc * a_size_ < kLongRow && p_.swapped);
    s_.probe = !costs_little;
    s_.mc = s_.lookahead != 0 ? std::max<int64_t>(rows_within(std::min(room_ / 4, m_ * k_ * a_size_ / 8)), 32)
                              : std::max<int64_t>(rows_within(room_), 128);
  }

  // Few rows leave little time for fetching B, which comes soonest in long pieces of its own rows.
  void for_shallow_panels() {
    s_.order = 1;
    s_.lookahead = s_.probe = 1;
    s_.kc = std::min(k_, 256 / (m_ <= kFewRows ? std::max<int64_t>(b_size_, 2) : b_size_));
    s_.nc = std::min<int64_t>(columns_within(room_ / 8), k_ > s_.kc ? 256 : n_);
    s_.mc = rows_within(room_ / 2);
  }

  // Whether A had better stay in L2 while B goes by in thin strips. A short K would then write C in pieces
  // too small, and narrower vectors gain nothing.
  bool keeps_all_of_a() const {
    const bool fits = s_.kc == k_ && m_ * k_ * a_size_ <= machine_.l2 * 0.8;
    return fits && m_ > kShortSide && k_ >= std::max(m_ / 4, 2 * kShortSide) && s_.kind != Kind::kNative &&
           p_.a.k_contiguous() && has_wide_vectors();
  }

  // Whether writing C is most of the work, and only a narrower block of B would stay in L1 beside it. Memory
  // wants whole rows of C more than that.
  bool c_sweeps_b_from_l1() const {
    const bool nearly_stays = b_bytes() > machine_.l1 / 3 && b_bytes() <= machine_.l1;
    return k_ <= 8 && nearly_stays && outgrows_l2() && !is_far() && has_wide_vectors();
  }

  // A block of B fills half of L2. The deeper it is, the fewer times C is read and written.
  void for_panels_of_b() {
    const bool interleaves_b = s_.kind != Kind::kNative && b_size_ < 4;
    if (m_ <= 2 * kFewRows && n_ > kShortSide && !p_.packed && !p_.b.k_contiguous() &&
        ((looks_ahead_ && !probes_) || (interleaves_b && b_bytes() > machine_.l2))) {
      return for_shallow_panels();
    }
    const bool streams_weights = p_.packed && m_ <= 4 * kFewRows;
    s_.lookahead = looks_ahead_ && !(p_.packed && m_ <= kFewRows / 2);
    s_.kc = (streams_weights ? 16384 : std::clamp<int64_t>(machine_.l2 / 256, 1024, 4096)) / a_size_;
    // A transposed A is dear to read, and a shallow block is wider, so A goes by fewer times.
    const bool shallow = s_.kind == Kind::kReshaped || n_ <= 4 * s_.nr || p_.a.k_stride % 1024 == 0;
    if (!p_.a.k_contiguous()) s_.kc = std::min(s_.kc, (shallow ? 1280 : 2560) / a_size_);
    // Where only K is long, both operands stream, and what several tiles read should wait in L1.
    if (std::max(m_, n_) <= kShortSide) {
      const int64_t a_step = m_ * a_size_, b_step = n_ * b_size_;
      const int64_t shared = (n_ > s_.nr ? a_step : 0) + (m_ > s_.mr ? b_step : 0) + 1;
      s_.kc = std::max<int64_t>(std::min(machine_.l1 / 2 / shared, room_ / 4 / (a_step + b_step)),
                                1280 / a_size_);
    }
    s_.kc = std::min(s_.kc, k_);
    if (s_.lookahead != 0 && keeps_all_of_a()) {
      s_.order = 1;
      s_.mc = m_;
      s_.nc = std::min(columns_within(room_ / 4), 2 * s_.nr);
      return;
    }
    // With few blocks of rows, most of the next block of B waits in L2 beside this one.
    const bool holds_two = s_.lookahead != 0 && m_ <= 256 && s_.kind != Kind::kReshaped;
    s_.nc = columns_within(holds_two ? room_ / 2 : room_);
    if (c_sweeps_b_from_l1()) s_.nc = std::min(s_.nc, 3072 / b_size_);
    // Nothing fetches the first block.
    if (s_.lookahead != 0 && m_ <= kShortSide) s_.nc = std::min(s_.nc, columns_within(b_bytes() / 8));
    // In L1 either order does, and this one takes fewer calls.
    const bool in_l1 = p_.bytes(m_, n_, k_) <= machine_.l1 * 2.0 / 3 && ceil_div(m_, s_.mr) >= n_ / s_.nr;
    s_.order = n_ <= s_.nr || streams_weights || in_l1;
    s_.mc = s_.order == 1 ? rows_within(room_ / 2) : 8 * s_.mr;
    if (s_.lookahead != 0 && p_.a.k_contiguous() && !streams_weights) {
      // So do the next blocks of A and C.
      s_.mc = std::clamp(room_ / 4 / (s_.kc * a_size_ + s_.nc * size_of(p_.out_type)), s_.mr, s_.mc);
    }
    if (p_.packed && m_ > 1 && b_bytes() >= kLeastProbedBytes && s_.lookahead == 0) s_.prefetch = 1024;
  }

  const Machine& machine_;
  const Product& p_;
  Schedule& s_;
  int64_t m_, n_, k_;  // one task's share
  int64_t a_size_, b_size_;
  int64_t room_;
  double cycles_per_line_;  // of arithmetic, for each cache line of the operands
  bool probes_;             // the operands are so small that they are worth fetching only from memory
  bool looks_ahead_;
};

}  // namespace

Schedule with_blocks(const Machine& machine, const KernelSet& set, const Product& product,
                     Schedule schedule) {
  if (is_blocked(schedule.kind)) BlockRules(machine, set, product, schedule).apply();
  return schedule;
}

}  // namespace gd::cpu
