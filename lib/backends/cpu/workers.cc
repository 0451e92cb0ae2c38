// Each worker has a mailbox. A caller offers its job by swapping it into an empty one, and takes the offer
// back if the worker has not accepted by the time the caller is idle. So no call waits for a thread that is
// asleep, descheduled, busy with another caller's job, or that could not be started.
#include "backends/cpu/workers.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <csignal>
#include <cstring>
#include <ctime>
#include <optional>
#include <utility>

#include "backends/cpu/crowding.h"

namespace gd::cpu {
namespace {

using Clock = std::chrono::steady_clock;

// Long enough to bridge the gaps between the layers of a model, and a few times what a wake-up costs.
constexpr auto kSpinTime = std::chrono::microseconds(200);
// Some microseconds of spinning, after which other threads that want the core get it.
constexpr int kSpinsBetweenYields = 512;
// Two cache lines, since processors fetch them in pairs.
constexpr size_t kApart = 128;
constexpr int kArgumentBytes = 256;

struct Job {
  Task task;
  void* argument;
  int64_t count;
  int64_t assigned;  // tasks below this go with an offer, or to the caller; the rest are taken in turn
  femode_t mode;
  bool brief;
  alignas(kApart) std::atomic<int64_t> next;

  void take_remaining() {
    if (assigned == count) return;
    for (int64_t index; (index = next.fetch_add(1, std::memory_order_relaxed)) < count;)
      task(argument, index);
  }
};

// Returns false if `ready` did not hold within the time.
template <class Ready>
bool spin_until(Ready ready, Clock::duration patience) {
  for (Clock::time_point start;; sched_yield()) {
    for (int i = 0; i < kSpinsBetweenYields; ++i) {
      if (ready()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("isb");
#endif
    }
    if (start == Clock::time_point{}) start = Clock::now();
    if (Clock::now() - start > patience) return false;
  }
}

Clock::duration thread_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

int64_t times_blocked() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

// A worker's own account of how much of its waking time it has had a core.
class Watch {
 public:
  template <class Sleep>
  void leave_out(Sleep sleep) {
    const Clock::time_point before = Clock::now();
    blocked_ -= times_blocked();
    sleep();  // which does not block if an offer has slipped in
    blocked_ += times_blocked();
    start_ += Clock::now() - before;
  }

  // Called after each brief job. Gives the time until which the worker should rest, if it should.
  std::optional<Clock::time_point> rest() {
    if (++jobs_ % 32 != 0) return std::nullopt;  // the clock would delay the next job
    const Clock::time_point now = Clock::now();
    if (now - start_ < Crowding::kWindow) return std::nullopt;
    const Clock::duration ran = thread_time();
    const Clock::duration awake = now - std::exchange(start_, now), running = ran - std::exchange(ran_, ran);
    // Time for which the process was stopped, as by a signal, went to no rival.
    const int64_t blocked = times_blocked();
    if (blocked > std::exchange(blocked_, blocked)) return std::nullopt;
    const Clock::duration rest = crowding_.judge(awake, running);
    return rest.count() > 0 ? std::optional(now + rest) : std::nullopt;
  }

 private:
  Crowding crowding_;
  uint32_t jobs_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::duration ran_ = thread_time();
  int64_t blocked_ = times_blocked();  // at the start, and in the sleeps since
};

class alignas(kApart) Worker {
 public:
  // Offers the job's task with this worker's number.
  bool offer(Job& job, int number, bool brief) {
    // Writing first fetches our cache line once, where a read and then a write would fetch it twice.
    likely_argument_.store(job.argument, std::memory_order_relaxed);
    if (state_.load(std::memory_order_relaxed) != kAwake && brief && !worth_waking()) return false;
    uintptr_t empty = 0;
    if (!mailbox_.compare_exchange_strong(empty, reinterpret_cast<uintptr_t>(&job))) return false;
    if (state_.load() != kAwake) rouse(number);
    return true;
  }

  bool retract(Job& job, bool brief) {
    auto offered = reinterpret_cast<uintptr_t>(&job);
    if (mailbox_.load(std::memory_order_relaxed) != offered ||
        !mailbox_.compare_exchange_strong(offered, 0)) {
      return false;
    }
    // It may be queued behind us. Finding out costs more than brief work does, so that asks only now and
    // then.
    if (!brief || retractions_.fetch_add(1, std::memory_order_relaxed) % 64 == 63) off_this_core([] {});
    return true;
  }

  void wait_for(Job& job) const {
    const uintptr_t running = reinterpret_cast<uintptr_t>(&job) | kAccepted;
    spin_until([&] { return mailbox_.load(std::memory_order_acquire) != running; }, Clock::duration::max());
  }

  // For the child of a fork, which has none of the threads.
  void forget() {
    if (state_ == kAbsent && mailbox_ == 0 && !steerable_) return;  // leaves unused pages unwritten

    mailbox_ = 0;
    state_ = kAbsent;
    steerable_ = false;
  }

 private:
  enum State : uint32_t { kAbsent, kAsleep, kAwake };
  static constexpr uintptr_t kAccepted = 1;

  bool is_resting(Clock::time_point now) const {
    return now < resting_until_.load(std::memory_order_relaxed);
  }

  // Brief work is worth waking for if it comes in a burst.
  bool worth_waking() {
    const Clock::time_point now = Clock::now();
    return now - last_missed_.exchange(now, std::memory_order_relaxed) < kSpinTime && !is_resting(now);
  }

  void rouse(int number) {
    const State before = state_.exchange(kAwake);
    if (before == kAsleep) off_this_core([&] { syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1); });
    if (before == kAbsent && !start(number)) state_ = kAbsent;
  }

  // Linux, in a virtual machine above all, often queues a thread behind the one that woke it and leaves it
  // there for many milliseconds beside an idle core. So the worker is barred from our core during `action`.
  template <class Action>
  void off_this_core(Action action) {
    if (!steerable_.exchange(false)) return action();
    cpu_set_t allowed{};
    pthread_getaffinity_np(thread_, sizeof allowed, &allowed);
    cpu_set_t others = allowed;
    CPU_CLR(sched_getcpu(), &others);
    const bool barred =
        CPU_COUNT(&others) > 0 && pthread_setaffinity_np(thread_, sizeof others, &others) == 0;
    action();
    if (barred) pthread_setaffinity_np(thread_, sizeof allowed, &allowed);
    steerable_ = true;
  }

  bool start(int number) {
    number_ = number;
    // The application's signal handlers should not find themselves on our threads.
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);

    const auto main = [](void* self) -> void* { static_cast<Worker*>(self)->serve(); };
    const bool started = pthread_create(&thread_, nullptr, main, this) == 0;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (!started) return false;
    pthread_detach(thread_);
    steerable_ = true;
    off_this_core([] {});
    return true;
  }

  [[noreturn]] void serve() {
    pthread_setname_np(pthread_self(), "gemmdispatch");
    femode_t mode{};
    fegetmode(&mode);
    Watch watch;
    for (bool resting = false;;) {
      uintptr_t offered = 0;
      if (!spin_until([&] { return (offered = mailbox_.load(std::memory_order_relaxed)) != 0; }, kSpinTime)) {
        watch.leave_out([&] { sleep(); });
        continue;
      }
      auto* job = reinterpret_cast<Job*>(offered);
      // Each line comes from the caller's core, which can take 100 ns, so ask for them all at once.
      __builtin_prefetch(job);
      const auto* argument = static_cast<const char*>(likely_argument_.load(std::memory_order_relaxed));
      for (int offset = 0; offset < kArgumentBytes; offset += 64) __builtin_prefetch(argument + offset);
      if (!mailbox_.compare_exchange_strong(offered, offered | kAccepted)) continue;
      if (std::memcmp(&mode, &job->mode, sizeof mode) != 0) fesetmode(&(mode = job->mode));
      job->task(job->argument, number_);
      job->take_remaining();
      const bool brief = job->brief;
      mailbox_.store(0, std::memory_order_release);
      if (!brief) continue;

      if (const auto until = watch.rest()) resting_until_ = *until, resting = true;
      // An offer may slip in before it is asleep, so it tries after each.
      resting = resting && is_resting(Clock::now());
      if (resting) watch.leave_out([&] { sleep(); });
    }
  }

  // A caller fills the mailbox and then reads the state; we do the opposite, so one of us sees the other.
  void sleep() {
    state_ = kAsleep;
    if (mailbox_ == 0) syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, kAsleep, nullptr);
    state_ = kAwake;
  }

  std::atomic<uintptr_t> mailbox_{0};
  std::atomic<void*> likely_argument_{nullptr};  // only a hint: a rival caller may overwrite it
  std::atomic<State> state_{kAbsent};
  int number_ = 0;
  pthread_t thread_{};
  std::atomic<bool> steerable_{false};  // the thread exists, and nobody is changing its affinity
  std::atomic<uint32_t> retractions_{0};
  std::atomic<Clock::time_point> last_missed_{};
  std::atomic<Clock::time_point> resting_until_{};
};

// Never destroyed, so that calls from static destructors work. Entry 0 stands for the caller.
constinit Worker workers[kMaxThreads];

// Registered at load, as a fork may come at any moment of a first call.
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] {
  for (Worker& worker : workers) worker.forget();
});

}  // namespace

void run_on_pool(int threads, int64_t count, Task task, void* argument, bool brief) {
  // Task i goes to worker i in every call, whose cache may still hold its share of the operands.
  const int assigned = std::min<int64_t>(threads, count);
  Job job{.task = task,
          .argument = argument,
          .count = count,
          .assigned = assigned,
          .brief = brief,
          .next = assigned};
  fegetmode(&job.mode);
  bool offered[kMaxThreads];
  for (int i = 1; i < assigned; ++i) offered[i] = workers[i].offer(job, i, brief);

  task(argument, 0);
  job.take_remaining();
  for (int i = 1; i < assigned; ++i) {
    if (!offered[i] || workers[i].retract(job, brief)) task(argument, i);
  }
  for (int i = 1; i < assigned; ++i) {
    if (offered[i]) workers[i].wait_for(job);
  }
}

}  // namespace gd::cpu
