#include "formats/trace_timeline.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "core/status.h"
#include "formats/trace_gemm.h"

namespace gd::trace {
namespace {

// These bound the memory, at about 5 GB, where compression lets a small file hold any number.
constexpr size_t kMaxEvents = 50'000'000;
constexpr size_t kMaxDistinct = 1'000'000;  // names, and ways to launch a kernel
constexpr size_t kMaxThreads = 100'000;
constexpr size_t kMaxDistinctBytes = size_t{256} << 20;

// A figure from the file as a count; 0 if it cannot be one.
int64_t whole(double value) { return value >= 0 && value <= kMaxSize ? static_cast<int64_t>(value) : 0; }

// Paddle ends each name with its duration, and each thread with its language.
void strip_paddle_suffixes(TraceEvent& event) {
  if (const size_t at = event.name.rfind('['); at != std::string::npos && event.name.ends_with("s]"))
    event.name.resize(at);
  event.thread.resize(std::min(event.thread.size(), event.thread.find('(')));
}

class Collector {
 public:
  explicit Collector(Timeline& timeline) : timeline_(timeline) {}

  void add(TraceEvent& event) {
    if (!event.precise_start.empty()) {
      strip_paddle_suffixes(event);
      const std::string& text = event.precise_start;
      if (double us = 0; absl::SimpleAtod(text.substr(0, text.find(' ')), &us)) event.start_us = us;
    }
    if (!std::isfinite(event.start_us + event.duration_us + event.correlation.value_or(0)) ||
        event.duration_us < 0)
      return;
    const std::string& category = event.category;
    if (category == "kernel" || category == "Kernel") {
      add_kernel(event);
    } else if (category == "ProfileStep" ||
               (event.name.starts_with("ProfilerStep#") && category != "gpu_user_annotation")) {
      timeline_.steps_us += event.duration_us;
    } else if (category == "cpu_op" || category == "Operator") {
      add_operator(event);
    } else if (event.correlation && (category == "cuda_runtime" || category == "cuda_driver" ||
                                     category == "Runtime" || category == "CudaRuntime")) {
      thread_of(event).launches.push_back({event.start_us + event.duration_us / 2, *event.correlation});
    }
  }

  const char* passed_limit() const {
    if (timeline_.kernels.size() + host_events_ > kMaxEvents)
      return "50 million operators, launches and kernels";
    if (timeline_.names.size() + timeline_.signatures.size() > kMaxDistinct)
      return "a million distinct names and launch settings";
    if (timeline_.threads.size() > kMaxThreads) return "100,000 threads";
    return name_bytes_ > kMaxDistinctBytes ? "256 MiB of distinct names" : nullptr;
  }

 private:
  // For an event that is about to join it.
  Thread& thread_of(const TraceEvent& event) {
    ++host_events_;
    const auto [entry, added] = timeline_.threads.try_emplace({event.process, event.thread});
    if (added) name_bytes_ += event.process.size() + event.thread.size();
    return entry->second;
  }

  int name_of(const TraceEvent& event) {
    const size_t known = timeline_.names.size();
    const int name = timeline_.names.add(event.name);
    if (timeline_.names.size() > known) name_bytes_ += event.name.size();
    return name;
  }

  void add_kernel(const TraceEvent& event) {
    const auto finite = [](std::optional<double> x) { return x && std::isfinite(*x) ? x : std::nullopt; };
    const int signature = timeline_.signatures.add(
        {name_of(event), 1.0 * whole(event.device), event.grid, event.block, whole(event.registers),
         whole(event.shared_bytes), finite(event.blocks_per_sm), finite(event.occupancy_percent)});
    timeline_.kernels.push_back({event.correlation.value_or(kNone), event.duration_us, signature});
    timeline_.first_kernel_us = std::min(timeline_.first_kernel_us, event.start_us);
    timeline_.last_kernel_us = std::max(timeline_.last_kernel_us, event.start_us + event.duration_us);
  }

  void add_operator(const TraceEvent& event) {
    Operator op{event.start_us, event.start_us + event.duration_us, name_of(event), kNone};
    if (is_gemm_operator(event.name)) {
      const std::optional<TracedGemm> gemm = traced_gemm(event);
      op.call = timeline_.calls.size();
      timeline_.calls.push_back({.name = op.name,
                                 .problem = gemm ? timeline_.names.add(to_string(gemm->problem)) : kNone,
                                 .layout_known = gemm && gemm->layout_known,
                                 .host_us = event.duration_us});
    }
    thread_of(event).operators.push_back(op);
  }

  Timeline& timeline_;
  size_t host_events_ = 0;
  size_t name_bytes_ = 0;
};

}  // namespace

absl::Status read_timeline(InputFile& file, Timeline& timeline) {
  Collector collector(timeline);
  const auto collect = [&](TraceEvent& event) {
    collector.add(event);
    return collector.passed_limit();
  };
  GD_ASSIGN_OR_RETURN(timeline.devices, read_trace_events(file, collect));
  return absl::OkStatus();
}

}  // namespace gd::trace
