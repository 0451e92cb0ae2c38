// Rules of thumb from the caches' sizes. Where warm and cold operands want different settings, they take
// one that loses little on either.
#include "backends/cpu/block_sizes.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace gd::cpu {
namespace {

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
        looks_ahead_(worth_looking_ahead(set)) {}

  void apply() {
    s_.lookahead = looks_ahead_;
    if (s_.kind == Kind::kDot) {
      for_dot_products();
    } else if (s_.kind == Kind::kNative && k_ * p_.b.k_stride > room_ && p_.b.k_stride > 512) {
      for_long_rows_of_b();
    } else {
      for_panels_of_b();
    }
    s_.mc = std::min({s_.mc, round_up(m_, s_.mr), 256 * s_.mr});
    s_.nc = std::min<int64_t>(s_.nc, 4096);
  }

 private:
  // Whether the operands are unlikely to be in L3, which other cores share.
  bool is_far() const { return p_.bytes(p_.m, p_.n, p_.k) * p_.batch > machine_.l3 / 2.0; }
  int64_t b_bytes() const { return k_ * n_ * b_size_; }
  int64_t columns_within(int64_t bytes) const { return std::clamp(bytes / (s_.kc * b_size_), s_.nr, n_); }
  int64_t rows_within(int64_t bytes) const { return std::max(bytes / (s_.kc * a_size_), s_.mr); }

  // Asking for a line takes a cycle or two even if it is near. That is small beside enough arithmetic, and
  // else pays only for far operands.
  bool worth_looking_ahead(const KernelSet& set) const {
    const double bytes = p_.bytes(m_, n_, k_);
    if (bytes * ceil_div(p_.batch, s_.split_batch) <= machine_.l2 * 0.75) return false;
    const double cycles = 0.5 * m_ * n_ * k_ * set.multiplies / (set.lanes * set.depth);
    return cycles / (bytes / kCacheLine) >= (is_far() ? 2 : 7);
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
    s_.lookahead = looks_ahead_ && (few > 8 || s_.order == 0 || n_ <= 64);
    if (s_.lookahead != 0 && std::max(m_, n_) <= 128) s_.kc = std::min(s_.kc, least_depth);
    const bool b_streams = s_.order == 1 && p_.b.k_contiguous();
    s_.nc = b_streams ? std::min<int64_t>(n_, s_.lookahead != 0 ? 64 : 256) : columns_within(room_);
    s_.mc = s_.order == 1 ? rows_within(room_) : (s_.lookahead != 0 ? 4 : 16) * s_.mr;
    if (s_.lookahead != 0) return;
    if (few <= 2 && k_ * b_size_ >= kLongRow / 2 && p_.bytes(m_, n_, k_) > 2 * machine_.l1) {
      // The caches serve a few long streams best, and memory a few more.
      const int64_t streams = is_far() ? 4 : 2;
      int64_t& long_side = s_.order == 1 ? s_.nr : s_.mr;
      long_side = std::min(long_side, streams);
      if (b_streams) s_.order = 2, s_.nc = n_;
    } else if (b_streams && m_ > 2 && (s_.nr <= 4 || is_far()) && b_bytes() > machine_.l2) {
      s_.nr = std::min<int64_t>(s_.nr, 4);
      // Short rows end before the hardware's prefetcher is up to speed, so ask for the next tile's.
      s_.prefetch = std::min<int64_t>(s_.nr * p_.b.line_stride, 1 << 20);
    }
  }

  // B is read where it lies, and its rows are so long that few of them fit the caches and the TLB at once.
  void for_long_rows_of_b() {
    s_.order = 1;
    s_.mc = std::min(m_, 32 * s_.mr);
    s_.nc = std::clamp(room_ / (s_.mc * a_size_), s_.nr, n_);
    s_.lookahead = looks_ahead_ && m_ > kFewRows;
    const auto steps_ahead = [&](int64_t steps) { return std::min<int64_t>(steps * p_.b.k_stride, 1 << 20); };
    const bool shares_sets = p_.b.k_stride % 4096 == 0;
    const bool in_l2 = b_bytes() <= 2 * machine_.l2;  // much of it, at least
    const bool exceeds_l3 = 1.0 * p_.k * p_.n * b_size_ > machine_.l3;
    const bool long_rows = n_ * b_size_ >= kLongRow;
    const int64_t tile_bytes = s_.nr * b_size_;
    const bool wide_enough = m_ > 1              ? tile_bytes >= (exceeds_l3 ? 256 : 512)
                             : tile_bytes >= 512 ? !(shares_sets && exceeds_l3)
                                                 : !(shares_sets || is_far());
    if (s_.lookahead != 0) {
      s_.kc = std::min(k_, 1024 / b_size_);
      s_.nc = columns_within(room_ / 2);
    } else if (m_ <= s_.mr && (in_l2 || wide_enough || (m_ <= 4 && !long_rows && (m_ == 1 || !is_far())))) {
      // B is read once, so it need not stay: each tile goes far down its columns. The hardware follows a
      // single row's loads well, unless they are few and share sets.
      s_.kc = 1024;
      s_.prefetch = in_l2 || (m_ == 1 && (tile_bytes >= 512 || !shares_sets)) ? 0 : steps_ahead(6);
    } else if (m_ == 1) {
      // From here on, a band of rows is crossed from left to right, and the sums wait in L2 between bands.
      s_.kc = 16;  // few enough rows for the hardware to stream each
    } else if (m_ <= 4 && long_rows) {
      s_.kc = 32;
      s_.prefetch = 512;
    } else if (m_ <= kFewRows) {
      s_.kc = shares_sets && m_ > 8 ? 128 : 64;
      s_.prefetch = 256;
    } else {
      s_.kc = 256;
      s_.prefetch = steps_ahead(8);
    }
  }

  // A block of B fills half of L2. The deeper it is, the fewer times C is read and written.
  void for_panels_of_b() {
    const bool streams_weights = p_.packed && m_ <= 4 * kFewRows;
    s_.lookahead = looks_ahead_ && !(p_.packed && m_ <= kFewRows);
    s_.kc = (streams_weights ? 16384 : std::clamp<int64_t>(machine_.l2 / 256, 1024, 4096)) / a_size_;
    // A transposed A is dear to read, and a shallow block is wider, so A goes by fewer times.
    const bool shallow = s_.kind == Kind::kReshaped || n_ <= 4 * s_.nr || p_.a.k_stride % 1024 == 0;
    if (!p_.a.k_contiguous()) s_.kc = std::min(s_.kc, (shallow ? 1280 : 2560) / a_size_);
    // Where only K is long, both operands stream, and what several tiles read should wait in L1.
    if (std::max(m_, n_) <= 64) {
      const int64_t a_step = m_ * a_size_, b_step = n_ * b_size_;
      const int64_t shared = (n_ > s_.nr ? a_step : 0) + (m_ > s_.mr ? b_step : 0) + 1;
      s_.kc = std::max<int64_t>(std::min(machine_.l1 / 2 / shared, room_ / 4 / (a_step + b_step)),
                                1280 / a_size_);
    }
    // Few rows leave little time for fetching B, which comes soonest in long pieces of its own rows.
    const bool shallow_b =
        s_.lookahead != 0 && m_ <= 2 * kFewRows && n_ > 64 && !p_.packed && !p_.b.k_contiguous();
    if (shallow_b) s_.kc = 256 / b_size_;
    s_.kc = std::min(s_.kc, k_);
    // With few blocks of rows, most of the next block of B waits in L2 beside this one.
    const bool holds_two = s_.lookahead != 0 && m_ <= 256 && s_.kind != Kind::kReshaped;
    s_.nc = columns_within(shallow_b ? room_ / 8 : holds_two ? room_ / 2 : room_);
    s_.order = n_ <= s_.nr || streams_weights || shallow_b;
    s_.mc = s_.order == 1 ? rows_within(room_ / 2) : 8 * s_.mr;
    if (s_.lookahead != 0 && p_.a.k_contiguous() && !streams_weights && !shallow_b) {
      // So do the next blocks of A and C.
      s_.mc = std::clamp(room_ / 4 / (s_.kc * a_size_ + s_.nc * size_of(p_.out_type)), s_.mr, s_.mc);
    }
    if (p_.packed && m_ > 1 && b_bytes() > room_ && s_.lookahead == 0) s_.prefetch = 1024;
  }

  const Machine& machine_;
  const Product& p_;
  Schedule& s_;
  int64_t m_, n_, k_;  // one task's share
  int64_t a_size_, b_size_;
  int64_t room_;
  bool looks_ahead_;
};

}  // namespace

Schedule with_blocks(const Machine& machine, const KernelSet& set, const Product& product,
                     Schedule schedule) {
  if (is_blocked(schedule.kind)) BlockRules(machine, set, product, schedule).apply();
  return schedule;
}

}  // namespace gd::cpu
