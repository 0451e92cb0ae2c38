// GEMMDISPATCH_RECORD: counts and times a program's calls, problem by problem.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "core/backend.h"
#include "dispatch/choose.h"

namespace gd {

// Records the runs of one plan. A default one is off. Many threads may use one at once.
class Meter {
 public:
  // One thread's calls of one problem.
  struct alignas(64) Counter {
    // Only that thread writes these, so counting needs no locked instruction.
    std::atomic<int64_t> calls = 0;
    int64_t next_sample = 1;

    // Up to the latest sample, under the recorder's lock.
    int64_t sampled_calls = 0;
    double time_ms = 0;
    std::chrono::steady_clock::time_point sampled_at;

    bool count_unless_due() {
      const int64_t next = calls.load(std::memory_order_relaxed) + 1;
      if (next == next_sample) [[unlikely]]
        return false;
      calls.store(next, std::memory_order_relaxed);
      return true;
    }
  };
  struct Tally;

  // For the plan of that choice. It is off unless GEMMDISPATCH_RECORD was set when the first was made.
  static Meter of(const Engine& engine, const Problem& problem, const Strides& strides, const Choice& choice);

  bool is_on() const { return tally_ != nullptr; }
  // Runs the plan, counts that, and times it if a sample is due. Needs is_on().
  absl::Status run(const Plan& plan, const Operands& operands) const;

  // The smallest calls cannot afford even a function call, so nearly all runs can be counted by this alone.
  // It works on the thread that allowed it, and where it gives false, `run` must be used.
  bool count_inline() const { return this_thread() == inline_thread_ && inline_counter_->count_unless_due(); }
  void allow_inline_counting();

  // One instruction, where a library's thread_local costs a call. A new thread may get an ended one's.
  static const void* this_thread() { return __builtin_thread_pointer(); }

 private:
  const void* inline_thread_ = nullptr;
  Counter* inline_counter_ = nullptr;
  Tally* tally_ = nullptr;
};

}  // namespace gd
