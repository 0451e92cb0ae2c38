#include "dispatch/plan_cache.h"

#include <algorithm>

#include "dispatch/fork_guard.h"

namespace gd {
namespace {

constinit std::atomic<uint64_t> last_id = 0;

// Has no destructor, so that calls from static and thread-local destructors can still read it.
constinit thread_local bool thread_is_ending = false;

}  // namespace

const Call& PlanCache::insert(const Request& request, uint64_t epoch, Call call) {
  last_ = nullptr;
  if (std::exchange(epoch_, epoch) != epoch) sets_ = {};
  auto& set = sets_[set_of(request)];
  set.back() =
      std::make_unique<Entry>(Entry{request.a, request.b, request.c, request.reads_c, std::move(call)});
  std::rotate(set.begin(), set.end() - 1, set.end());
  last_ = set.front().get();
  return last_->call;
}

// The caches that one thread has borrowed, which it hands back when it ends.
class PlanCaches::Loans {
 public:
  ~Loans() {
    thread_is_ending = true;
    recent_ = {};
    for (const Loan& loan : loans_) {
      if (const auto lent = loan.lent.lock()) *lent = false;
    }
  }

  PlanCache* find(uint64_t owner) const {
    for (const Loan& loan : loans_) {
      if (loan.owner == owner) return loan.cache;
    }
    return nullptr;
  }

  PlanCache* add(uint64_t owner, Slot& slot) {
    std::erase_if(loans_, [](const Loan& loan) { return loan.lent.expired(); });
    loans_.push_back({owner, slot.cache.get(), slot.lent});
    *slot.lent = true;
    return slot.cache.get();
  }

 private:
  struct Loan {
    uint64_t owner;
    PlanCache* cache;
    std::weak_ptr<std::atomic<bool>> lent;
  };
  std::vector<Loan> loans_;
};

PlanCaches::PlanCaches() : id_(++last_id) {}

PlanCache* PlanCaches::borrow() {
  if (thread_is_ending) return nullptr;
  thread_local Loans loans;
  PlanCache* cache = loans.find(id_);
  if (cache == nullptr) {
    const ForkGuard guard;
    const std::lock_guard lock(mutex_);
    auto slot = std::find_if(slots_.begin(), slots_.end(), [](const Slot& other) { return !*other.lent; });
    if (slot == slots_.end()) {
      slot = slots_.insert(slot, {std::make_unique<PlanCache>(), std::make_shared<std::atomic<bool>>()});
    }
    cache = loans.add(id_, *slot);
  }
  recent_ = {id_, cache};
  return cache;
}

}  // namespace gd
