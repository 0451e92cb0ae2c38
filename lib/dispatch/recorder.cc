#include "dispatch/recorder.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/status.h"
#include "dispatch/fork_guard.h"
#include "dispatch/record_file.h"

namespace gd {

// One problem's calls.
struct Meter::Tally {
  RecordRow saved;
  double device_ms = 0;                     // the time of each call; 0 if calls are timed
  std::map<const void*, Counter> counters;  // by thread
};

namespace {

using Clock = std::chrono::steady_clock;
using Counter = Meter::Counter;
using Tally = Meter::Tally;

// Timing a call takes longer than the smallest calls do, so one is timed in about this much work.
constexpr double kSampleIntervalMs = 0.2;
// The file is brought up to date after this much work, or more if that takes over 1/400 of the time.
constexpr double kSaveIntervalMs = 5;
constexpr double kWorkPerSave = 400;
constexpr size_t kMaxProblems = 500'000;

const auto loaded_at = std::chrono::system_clock::now();

double ms_between(Clock::time_point from, Clock::time_point to) {
  return std::chrono::duration<double, std::milli>(to - from).count();
}

class Recorder {
 public:
  explicit Recorder(const char* pattern) : pattern_(pattern) {
    if (pattern_.starts_with('+')) {
      pattern_.erase(0, 1);
      since_ = {};
    }
    std::error_code none;
    folder_ = std::filesystem::current_path(none);
  }

  // Null past the limit.
  Tally* tally(const std::string& problem, double device_ms) {
    const Lock lock(mutex_);
    if (tallies_.size() == kMaxProblems && !tallies_.contains({problem, device_ms})) {
      if (!std::exchange(full_, true))
        complain(absl::StrCat("only ", kMaxProblems, " problems are recorded"));
      return nullptr;
    }
    return &tallies_.try_emplace({problem, device_ms}, Tally{{problem}, device_ms}).first->second;
  }

  // The calling thread's.
  Counter& counter(Tally& tally) {
    using Known = std::unordered_map<const Tally*, Counter*>;
    // Kept by the recorder, so that a call from a thread-local's destructor still finds it.
    static constinit thread_local Known* known = nullptr;
    if (known != nullptr) {
      if (const auto found = known->find(&tally); found != known->end()) return *found->second;
    }
    const Lock lock(mutex_);
    known = &known_[Meter::this_thread()];
    return *((*known)[&tally] = &tally.counters[Meter::this_thread()]);
  }

  // The counter's latest call took `ms` and ended at `now`. It stands for all since the last sample.
  void add_sample(Tally& tally, Counter& counter, double ms, Clock::time_point now) {
    const Lock lock(mutex_);
    const int64_t calls = counter.calls, span = calls - counter.sampled_calls;
    double work_ms = (tally.device_ms > 0 ? tally.device_ms : ms) * span;
    // An interruption of the one call that was timed must not count thousands of times.
    if (tally.device_ms == 0 && span > 1) work_ms = std::min(work_ms, ms_between(counter.sampled_at, now));
    counter.sampled_calls = calls;
    counter.time_ms += work_ms;
    counter.sampled_at = now;
    // Odd, so that it does not keep step with a program's loops.
    const double gap = std::min(kSampleIntervalMs * calls / counter.time_ms, 4.0 * calls);
    counter.next_sample = calls + (static_cast<int64_t>(gap) | 1);

    unsaved_ms_ += work_ms;
    if (stopped_) return;
    if (tally.saved.offset < 0) stop_if_failed(append(tally));
    if (stopped_ || unsaved_ms_ < save_interval_ms_) return;
    const Clock::time_point start = Clock::now();
    stop_if_failed(save());
    unsaved_ms_ = 0;
    // It grows by steps, so that one stalled write does not put off the next for minutes.
    save_interval_ms_ =
        std::clamp(kWorkPerSave * ms_between(start, Clock::now()), kSaveIntervalMs, 4 * save_interval_ms_);
  }

  // A child records only its own calls. No thread was inside the lock, thanks to its ForkGuard.
  void restart_after_fork() {
    if (file_ != nullptr) since_ = {};
    file_.reset();
    for (auto& [key, tally] : tallies_) {
      tally.saved = {tally.saved.problem};
      for (auto& [thread, counter] : tally.counters) std::construct_at(&counter);
    }
  }

  void finish() {
    // A signal's handler may call exit on the very thread that holds the lock.
    std::unique_lock lock(mutex_, std::defer_lock);
    for (int attempt = 0; attempt < 1000 && !lock.try_lock(); ++attempt)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    if (!lock || file_ == nullptr) return;
    absl::Status status = save();
    if (status.ok()) status = file_->leave();
    stop_if_failed(status);
    stopped_ = true;
    file_.reset();
  }

 private:
  struct Lock {
    explicit Lock(std::mutex& mutex) : held(mutex) {}
    ForkGuard guard;
    std::lock_guard<std::mutex> held;
  };

  // False if nothing has changed. The calls since a sample are taken to be like those before it.
  static bool add_up(Tally& tally) {
    int64_t calls = 0;
    double time_ms = 0;
    for (const auto& [thread, counter] : tally.counters) {
      if (counter.sampled_calls == 0) continue;
      const int64_t own = counter.calls;
      calls += own;
      time_ms += counter.time_ms * own / counter.sampled_calls;
    }
    tally.saved.time_ms = time_ms;
    return std::exchange(tally.saved.calls, calls) != calls;
  }

  std::string path() const {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    return folder_ /
           absl::StrReplaceAll(pattern_, {{"%p", absl::StrCat(getpid())}, {"%h", host}, {"%%", "%"}});
  }

  absl::Status append(Tally& tally) {
    if (file_ == nullptr) {
      GD_ASSIGN_OR_RETURN(file_, RecordFile::open(path(), since_));
    }
    add_up(tally);
    return file_->append(tally.saved);
  }

  absl::Status save() {
    std::vector<const RecordRow*> changed;
    for (auto& [key, tally] : tallies_) {
      if (add_up(tally)) changed.push_back(&tally.saved);
    }
    return file_->update(changed);
  }

  // The program's products matter more than their record, so no call fails for this.
  void stop_if_failed(const absl::Status& status) {
    if (status.ok()) return;
    complain(absl::StrCat("not recording: ", status.message()));
    stopped_ = true;
    file_.reset();
  }

  static void complain(const std::string& message) {
    std::fprintf(stderr, "gemmdispatch: GEMMDISPATCH_RECORD: %s\n", message.c_str());
  }

  std::string pattern_;
  std::filesystem::path folder_;
  std::chrono::system_clock::time_point since_ = loaded_at;  // what was recorded after this is kept

  std::mutex mutex_;
  std::map<std::pair<std::string, double>, Tally> tallies_;
  std::map<const void*, std::unordered_map<const Tally*, Counter*>> known_;  // by thread
  std::unique_ptr<RecordFile> file_;
  double unsaved_ms_ = 0;
  double save_interval_ms_ = kSaveIntervalMs;
  bool full_ = false;
  bool stopped_ = false;
};

// Null unless recording. It is never destroyed, since other threads may go on calling during exit.
constinit std::atomic<Recorder*> recorder = nullptr;

// Later than atexit's functions and the program's static destructors, which may still multiply.
[[gnu::destructor]] void finish_recording() {
  if (recorder != nullptr) recorder.load()->finish();
}

bool is_recording() {
  static const bool recording = [] {
    const char* pattern = secure_getenv("GEMMDISPATCH_RECORD");
    if (pattern == nullptr || *pattern == '\0') return false;
    recorder = new Recorder(pattern);
    pthread_atfork(nullptr, nullptr, [] { recorder.load()->restart_after_fork(); });
    return true;
  }();
  return recording;
}

}  // namespace

Meter Meter::of(const Engine& engine, const Problem& problem, const Strides& strides, const Choice& choice) {
  Meter meter;
  if (!is_recording()) return meter;
  // Other devices' runs return before their work is done, and waiting for them would slow the program.
  double device_ms = 0;
  if (engine.device().backend != "cpu") {
    device_ms = choice.source == Source::kMeasured ? choice.time_ms()
                                                   : engine.estimate_ms(problem, strides, choice.config);
  }
  meter.tally_ = recorder.load()->tally(to_string(problem), device_ms);
  return meter;
}

void Meter::allow_inline_counting() {
  inline_thread_ = this_thread();
  inline_counter_ = &recorder.load()->counter(*tally_);
}

absl::Status Meter::run(const Plan& plan, const Operands& operands) const {
  constexpr double kShortestCallMs = 1e-6;
  Counter& counter = recorder.load()->counter(*tally_);
  if (counter.count_unless_due()) return plan.run(operands);
  ++counter.calls;
  const Clock::time_point before = Clock::now(), start = Clock::now();
  absl::Status status = plan.run(operands);
  const Clock::time_point end = Clock::now();
  const double ms = ms_between(start, end) - ms_between(before, start);  // less the clock's own time
  recorder.load()->add_sample(*tally_, counter, std::max(ms, kShortestCallMs), end);
  return status;
}

}  // namespace gd
