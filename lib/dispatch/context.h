// An opened device and what the database knows of it: what a gd_context holds.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "dispatch/call.h"
#include "dispatch/choose.h"
#include "dispatch/other_rows.h"
#include "dispatch/plan_cache.h"
#include "gemmdispatch/gemmdispatch.h"
#include "store/location.h"

namespace gd {

// Every method is thread-safe. A fault of the database has the code DataLoss.
class Context {
 public:
  // `patience` is how long to wait for a busy database before going on without it.
  static absl::StatusOr<std::unique_ptr<Context>> create(const gd_context_options& options,
                                                         std::chrono::milliseconds patience);

  const std::shared_ptr<const Engine>& engine() const { return engine_; }

  // If the file is busy or cannot be read, the winners in hand stay.
  absl::Status reload(std::chrono::milliseconds patience);

  absl::StatusOr<Call> prepare(const Request& request);

  absl::Status gemm(double alpha, const gd_matrix& a, const gd_matrix& b, double beta, const gd_matrix& c,
                    const gd_options& options) {
    PlanCache* cache = caches_.recent();
    const Call* call = nullptr;
    if (cache != nullptr && !database_was_busy_.load(std::memory_order_relaxed)) [[likely]] {
      call = cache->find({a, b, c, options, beta != 0}, epoch_.load(std::memory_order_relaxed));
    }
    if (call == nullptr) [[unlikely]]
      return cold_gemm(alpha, a, b, beta, c, options);
    const PlanCache::Pin pin(*cache);
    return call->run(alpha, a.data, b.data, beta, const_cast<void*>(c.data), options);
  }

 private:
  using Clock = std::chrono::steady_clock;

  Context(const gd_context_options& options, std::unique_ptr<Engine> engine);

  absl::Status cold_gemm(double alpha, const gd_matrix& a, const gd_matrix& b, double beta,
                         const gd_matrix& c, const gd_options& options);
  absl::Status read_database(std::chrono::milliseconds patience);  // needs reload_mutex_
  void look_again_if_due();
  void install(std::vector<DeviceWinners> winners);
  void log(const std::string& line) const;

  std::atomic<uint64_t> epoch_ = 0;  // counts the choosers that were installed
  std::atomic<bool> database_was_busy_ = false;
  std::atomic<Clock::time_point> next_look_ = Clock::time_point();

  const std::shared_ptr<const Engine> engine_;
  const DatabaseLocation database_;
  const std::span<const ShippedTable> shipped_;
  void* const stream_;
  const bool checks_overlap_;
  const bool logging_;

  std::mutex reload_mutex_;   // so that an older reading never replaces a newer one
  std::mutex chooser_mutex_;  // held only to copy the pointer
  std::shared_ptr<const Chooser> chooser_;
  OtherRows other_rows_;
  PlanCaches caches_;
};

}  // namespace gd
