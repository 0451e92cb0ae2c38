// The calls that each thread has made lately, so that a repeated one takes no lock and allocates nothing.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "dispatch/call.h"
#include "dispatch/request.h"

namespace gd {

// For one thread at a time. It is keyed on the raw Request, so that a hit needs no validation.
class PlanCache {
 public:
  static constexpr size_t kCapacity = 1024;

  // Marks a cached call as running. Nothing may be inserted meanwhile, as that could destroy it: a
  // host's parallel_for may run other work, with calls of its own, on the thread that waits.
  class Pin {
   public:
    explicit Pin(PlanCache& cache) : cache_(cache) { ++cache_.pins_; }
    Pin(const Pin&) = delete;
    ~Pin() { --cache_.pins_; }

   private:
    PlanCache& cache_;
  };
  bool pinned() const { return pins_ != 0; }

  // `epoch` counts the context's reloads. Calls that were prepared in an earlier one are not found.
  const Call* find(const Request& request, uint64_t epoch) {
    if (epoch != epoch_ || last_ == nullptr) [[unlikely]]
      return nullptr;
    if (last_->matches(request)) [[likely]]
      return &last_->call;
    // Without this, GCC reads all that the search needs before the test above, and runs out of registers.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    for (const std::unique_ptr<Entry>& entry : sets_[set_of(request)]) {
      if (entry != nullptr && entry->matches(request)) return &(last_ = entry.get())->call;
    }
    return nullptr;
  }

  const Call& insert(const Request& request, uint64_t epoch, Call call);

 private:
  static constexpr int kSetBits = 7;

  struct Entry {
    gd_matrix a, b, c;
    bool reads_c;
    Call call;

    static bool same_form(const gd_matrix& x, const gd_matrix& y) {
      // GCC takes equality for unlikely, and would make a hit jump about.
      const auto same = [](auto left, auto right) { return __builtin_expect(left == right, 1); };
      return same(x.rows, y.rows) && same(x.columns, y.columns) && same(x.type, y.type) &&
             same(x.row_stride, y.row_stride) && same(x.column_stride, y.column_stride) &&
             same(x.batch, y.batch) && same(x.batch_stride, y.batch_stride) && same(x.packing, y.packing);
    }
    bool matches(const Request& request) const {
      return same_form(a, request.a) && same_form(b, request.b) && same_form(c, request.c) &&
             __builtin_expect(reads_c == request.reads_c && call.epilogue() == Epilogue(request.options), 1);
    }
  };

  // Mixes only the fields in which a program's calls mostly differ. A set's ways absorb the others.
  static size_t set_of(const Request& r) {
    uint64_t key = r.c.rows;
    for (const int64_t field : {r.c.columns, r.a.columns, r.c.batch, int64_t{r.a.type}, r.a.row_stride,
                                r.b.row_stride, r.c.row_stride}) {
      key = std::rotl(key, 9) + field;
    }
    return key * 0x9e3779b97f4a7c15 >> (64 - kSetBits);
  }

  uint64_t epoch_ = 0;
  const Entry* last_ = nullptr;  // found or inserted
  int pins_ = 0;
  std::array<std::array<std::unique_ptr<Entry>, (kCapacity >> kSetBits)>, 1 << kSetBits>
      sets_;  // newest first
};

// One context's caches. It owns them all, and threads only borrow: so destroying a context frees every
// Plan at once, and a thread that ends, perhaps after a GPU's driver has shut down, frees none.
class PlanCaches {
 public:
  PlanCaches();

  // The calling thread's cache, if it was the last that the thread used.
  PlanCache* recent() const { return __builtin_expect(recent_.owner == id_, 1) ? recent_.cache : nullptr; }

  // The calling thread's cache. Null once the thread has begun to end.
  PlanCache* borrow();

 private:
  class Loans;
  struct Recent {
    uint64_t owner;  // ids start at 1 and, unlike addresses, never come again
    PlanCache* cache;
  };
  struct Slot {
    std::unique_ptr<PlanCache> cache;
    std::shared_ptr<std::atomic<bool>> lent;
  };

  static inline constinit thread_local Recent recent_ = {0, nullptr};

  const uint64_t id_;
  std::mutex mutex_;
  std::vector<Slot> slots_;
};

}  // namespace gd
