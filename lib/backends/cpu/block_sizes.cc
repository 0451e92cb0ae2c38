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
        room_(machine.l2 / 2) {}

  void apply() {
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
  int64_t b_bytes() const { return k_ * n_ * b_size_; }
  int64_t columns_within(int64_t bytes) const { return std::clamp(bytes / (s_.kc * b_size_), s_.nr, n_); }
  int64_t rows_within(int64_t bytes) const { return std::max(bytes / (s_.kc * a_size_), s_.mr); }

  // The smaller side stays in cache, and the larger is read once.
  void for_dot_products() {
    s_.order = m_ <= n_;
    const int64_t small_side_room = m_ <= kFewRows ? machine_.l1 * 2 / 3 : room_ / 2;
    s_.kc = std::min(k_, std::max<int64_t>(small_side_room / (std::min(m_, n_) * a_size_), 1024));
    s_.nc = s_.order == 1 && p_.b.k_contiguous() ? std::min<int64_t>(n_, 256) : columns_within(room_);
    s_.mc = s_.order == 1 ? rows_within(room_) : 16 * s_.mr;
    // Short rows end before the hardware's prefetcher is up to speed, so ask for the next tile's.
    if (m_ > 2 && m_ <= kFewRows && s_.nr <= 4 && p_.b.k_contiguous() && b_bytes() > machine_.l2) {
      s_.prefetch = std::min<int64_t>(s_.nr * p_.b.line_stride, 1 << 20);
    }
  }

  // A band of B's rows at a time, crossed from left to right: more rows would evict each other from the
  // caches and the TLB. The sums wait in L2 between bands.
  void for_long_rows_of_b() {
    s_.order = 1;
    s_.mc = std::min(m_, 32 * s_.mr);
    s_.nc = std::clamp(room_ / (s_.mc * a_size_), s_.nr, n_);
    const int64_t eight_steps = std::min<int64_t>(8 * p_.b.k_stride, 1 << 20);
    const int64_t all_of_b = p_.k * p_.n * b_size_;
    const bool shares_sets = p_.b.k_stride % 4096 == 0;
    if (m_ == 1 && shares_sets && all_of_b > machine_.l3) {
      s_.kc = 16;  // few enough rows for the hardware to stream each from memory
    } else if (m_ == 1 || (m_ <= s_.mr && all_of_b <= machine_.l3 / 2)) {
      // B is read once, so it need not stay. The hardware follows one row's loads well, unless they share
      // sets.
      s_.kc = 1024;
      const bool followed = b_bytes() <= 2 * machine_.l2 || (m_ == 1 && !shares_sets);
      s_.prefetch = followed ? 0 : eight_steps;
    } else if (m_ <= kFewRows) {
      // So few sums are quick to reload, and the next tile is near enough to prefetch.
      s_.kc = 64;
      s_.prefetch = 256;
    } else {
      s_.kc = 256;
      s_.prefetch = eight_steps;
    }
  }

  // A block of B fills half of L2. The deeper it is, the fewer times C is read and written.
  void for_panels_of_b() {
    const bool streams_weights = p_.packed && m_ <= 4 * kFewRows;
    s_.kc = (streams_weights ? 16384 : std::clamp<int64_t>(machine_.l2 / 256, 1024, 4096)) / a_size_;
    // A transposed A is dear to read, and a shallow block is wider, so A goes by fewer times.
    const bool shallow = s_.kind == Kind::kReshaped || n_ <= 4 * s_.nr || p_.a.k_stride % 1024 == 0;
    if (!p_.a.k_contiguous()) s_.kc = std::min(s_.kc, (shallow ? 1280 : 2560) / a_size_);
    s_.kc = std::min(s_.kc, k_);
    s_.nc = columns_within(room_);
    s_.order = n_ <= s_.nr || streams_weights;
    s_.mc = s_.order == 1 ? rows_within(room_ / 2) : 8 * s_.mr;
    if (p_.packed && m_ > 1 && b_bytes() > room_) s_.prefetch = 1024;
  }

  const Machine& machine_;
  const Product& p_;
  Schedule& s_;
  int64_t m_, n_, k_;  // one task's share
  int64_t a_size_, b_size_;
  int64_t room_;
};

}  // namespace

Schedule with_blocks(const Machine& machine, const KernelSet& set, const Product& product,
                     Schedule schedule) {
  if (is_blocked(schedule.kind)) BlockRules(machine, set, product, schedule).apply();
  return schedule;
}

}  // namespace gd::cpu
