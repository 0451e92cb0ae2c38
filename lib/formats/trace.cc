#include "formats/trace.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <numeric>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "absl/strings/numbers.h"
#include "core/status.h"
#include "formats/trace_events.h"
#include "formats/trace_gemm.h"

namespace gd {
namespace {

constexpr int kNone = -1;

// These bound the memory, at about 5 GB, where compression lets a small file hold any number.
constexpr size_t kMaxEvents = 50'000'000;
constexpr size_t kMaxDistinct = 1'000'000;  // names, and ways to launch a kernel
constexpr size_t kMaxThreads = 100'000;
constexpr size_t kMaxDistinctBytes = size_t{256} << 20;

// Numbers equal values alike, so that each event holds a number in place of a name.
template <class Map>
class Numbering {
 public:
  using Value = typename Map::key_type;

  int add(const Value& value) {
    const auto [entry, added] = numbers_.try_emplace(value, values_.size());
    if (added) values_.push_back(&entry->first);
    return entry->second;
  }
  size_t size() const { return values_.size(); }
  const Value& operator[](int number) const { return *values_[number]; }

 private:
  Map numbers_;
  std::vector<const Value*> values_;
};

struct Operator {
  double start_us;
  double end_us;
  int name;
  int call;  // among the GEMM calls, or kNone
};

struct Launch {
  double time_us;  // its middle, which lies inside its operator however the ends were rounded
  double correlation;
};

struct Thread {
  std::deque<Operator> operators;
  std::deque<Launch> launches;
};

struct GemmCall {
  int name;
  int problem;  // its text's number, or kNone
  bool layout_known;
  bool counted = true;
  bool in_linear = false;
  int kernels = 0;
  double host_us;
  double kernel_us = 0;
};

// How a kernel was launched.
struct Signature {
  int name;
  double device;
  std::array<int64_t, 3> grid;
  std::array<int64_t, 3> block;
  int64_t registers;
  int64_t shared_bytes;
  std::optional<double> blocks_per_sm;
  std::optional<double> occupancy_percent;

  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the comparison with 0 that this generates.
  auto operator<=>(const Signature&) const = default;
};

struct Kernel {
  double correlation;
  double duration_us;
  int signature;
};

// Who made a launch.
struct Owner {
  double correlation;
  int op;    // the innermost operator's name
  int call;  // the GEMM call around it, or kNone
};

// A figure from the file as a count; 0 if it cannot be one.
int64_t whole(double value) { return value >= 0 && value <= kMaxSize ? static_cast<int64_t>(value) : 0; }

// Paddle ends each name with its duration, and each thread with its language.
void strip_paddle_suffixes(TraceEvent& event) {
  if (const size_t at = event.name.rfind('['); at != std::string::npos && event.name.ends_with("s]"))
    event.name.resize(at);
  event.thread.resize(std::min(event.thread.size(), event.thread.find('(')));
}

// Kineto reports 0 for a kernel with over 48 KiB of shared memory, as all large GEMM kernels have. This is
// its formula with the limit that such kernels ask for.
std::optional<double> occupancy_of(const Signature& kernel, const TraceDevice& device) {
  constexpr int64_t kDefaultSharedLimit = 48 << 10;
  if (!kernel.occupancy_percent) return std::nullopt;
  if (*kernel.occupancy_percent > 0 || kernel.shared_bytes <= kDefaultSharedLimit)
    return *kernel.occupancy_percent / 100;
  const double threads = 1.0 * kernel.block[0] * kernel.block[1] * kernel.block[2];
  if (threads < 1 || !kernel.blocks_per_sm || device.threads_per_sm <= 0 || device.registers_per_sm <= 0 ||
      device.shared_bytes_per_sm <= 0)
    return std::nullopt;
  const double registers = std::ceil(threads / 32) * 32 * std::ceil(kernel.registers / 8.0) * 8;
  const double shared_bytes = kernel.shared_bytes + (device.compute_major >= 8 ? 1024 : 0);  // the driver's
  const double fitting =
      std::floor(std::min({device.threads_per_sm / threads, device.registers_per_sm / registers,
                           device.shared_bytes_per_sm / shared_bytes}));
  return std::min(std::max(fitting, 1.0), *kernel.blocks_per_sm) * threads / device.threads_per_sm;
}

class ProfileBuilder {
 public:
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
      steps_us_ += event.duration_us;
    } else if (category == "cpu_op" || category == "Operator") {
      add_operator(event);
    } else if (event.correlation && (category == "cuda_runtime" || category == "cuda_driver" ||
                                     category == "Runtime" || category == "CudaRuntime")) {
      thread_of(event).launches.push_back({event.start_us + event.duration_us / 2, *event.correlation});
    }
  }

  const char* passed_limit() const {
    if (kernels_.size() + host_events_ > kMaxEvents) return "50 million operators, launches and kernels";
    if (names_.size() + signatures_.size() > kMaxDistinct)
      return "a million distinct names and launch settings";
    if (threads_.size() > kMaxThreads) return "100,000 threads";
    return name_bytes_ > kMaxDistinctBytes ? "256 MiB of distinct names" : nullptr;
  }

  Profile finish(const std::vector<TraceDevice>& devices) {
    profile_.elapsed_us = steps_us_ > 0 ? steps_us_ : std::max(last_kernel_us_ - first_kernel_us_, 0.0);
    for (auto& [id, thread] : threads_) find_owners(thread);
    std::ranges::sort(owners_, {}, &Owner::correlation);
    tabulate_kernels(devices);
    tabulate_gemms();
    profile_.sort();
    return std::move(profile_);
  }

 private:
  // For an event that is about to join it.
  Thread& thread_of(const TraceEvent& event) {
    ++host_events_;
    const auto [entry, added] = threads_.try_emplace({event.process, event.thread});
    if (added) name_bytes_ += event.process.size() + event.thread.size();
    return entry->second;
  }

  int name_of(const TraceEvent& event) {
    const size_t known = names_.size();
    const int name = names_.add(event.name);
    if (names_.size() > known) name_bytes_ += event.name.size();
    return name;
  }

  void add_kernel(const TraceEvent& event) {
    const auto finite = [](std::optional<double> x) { return x && std::isfinite(*x) ? x : std::nullopt; };
    const int signature = signatures_.add({name_of(event), 1.0 * whole(event.device), event.grid, event.block,
                                           whole(event.registers), whole(event.shared_bytes),
                                           finite(event.blocks_per_sm), finite(event.occupancy_percent)});
    kernels_.push_back({event.correlation.value_or(kNone), event.duration_us, signature});
    first_kernel_us_ = std::min(first_kernel_us_, event.start_us);
    last_kernel_us_ = std::max(last_kernel_us_, event.start_us + event.duration_us);
  }

  void add_operator(const TraceEvent& event) {
    Operator op{event.start_us, event.start_us + event.duration_us, name_of(event), kNone};
    if (is_gemm_operator(event.name)) {
      const std::optional<TracedGemm> gemm = traced_gemm(event);
      op.call = calls_.size();
      calls_.push_back({.name = op.name,
                        .problem = gemm ? names_.add(to_string(gemm->problem)) : kNone,
                        .layout_known = gemm && gemm->layout_known,
                        .host_us = event.duration_us});
    }
    thread_of(event).operators.push_back(op);
  }

  // An operator that has begun and not ended.
  struct Frame {
    const Operator* op;
    int call;  // the GEMM call that it is, or is part of
    bool in_linear;
  };

  // Walks the thread in time order, since the file is in none.
  void find_owners(Thread& thread) {
    std::ranges::sort(thread.operators, {},
                      [](const Operator& op) { return std::pair(op.start_us, -op.end_us); });
    std::ranges::sort(thread.launches, {}, &Launch::time_us);
    std::vector<Frame> stack;
    const auto unwind = [&](double now_us) {
      while (!stack.empty() && stack.back().op->end_us < now_us) stack.pop_back();
    };
    auto launch = thread.launches.begin();
    const auto own_launches_before = [&](double us) {
      for (; launch != thread.launches.end() && launch->time_us < us; ++launch) {
        unwind(launch->time_us);
        if (!stack.empty())
          owners_.push_back({launch->correlation, stack.back().op->name, stack.back().call});
      }
    };
    for (const Operator& op : thread.operators) {
      own_launches_before(op.start_us);
      unwind(std::midpoint(op.start_us, op.end_us));
      if (stack.empty()) profile_.host_us += op.end_us - op.start_us;
      stack.push_back(enter(op, stack.empty() ? Frame{nullptr, kNone, false} : stack.back()));
    }
    own_launches_before(INFINITY);
    thread = {};
  }

  Frame enter(const Operator& op, const Frame& parent) {
    Frame frame{&op, parent.call, parent.in_linear || op.name == linear_};
    if (op.call == kNone) return frame;
    GemmCall& call = calls_[op.call];
    call.in_linear = frame.in_linear;
    // Inside another GEMM operator it is a step of that one, as when a CPU's bmm loops over its items. Inside
    // itself it is the real call, as after autocast has changed the types.
    if (parent.call != kNone && calls_[parent.call].name != call.name) {
      call.counted = false;
      return frame;
    }
    if (parent.call != kNone) calls_[parent.call].counted = false;
    frame.call = op.call;
    return frame;
  }

  void tabulate_kernels(const std::vector<TraceDevice>& devices) {
    std::map<std::pair<int, int>, Times> times;  // by signature and operator
    for (const Kernel& kernel : kernels_) {
      const auto owner = std::ranges::lower_bound(owners_, kernel.correlation, {}, &Owner::correlation);
      const bool owned = owner != owners_.end() && owner->correlation == kernel.correlation;
      times[{kernel.signature, owned ? owner->op : no_name_}].add(kernel.duration_us);
      if (!owned || owner->call == kNone) continue;
      ++calls_[owner->call].kernels;
      calls_[owner->call].kernel_us += kernel.duration_us;
    }

    std::map<int64_t, std::string> gpus;
    std::map<std::pair<Signature, int>, KernelRow> rows;  // the GPUs together
    for (const auto& [key, sum] : times) {
      Signature kernel = signatures_[key.first];
      const auto found = std::ranges::find(devices, kernel.device, &TraceDevice::id);
      const TraceDevice device = found == devices.end() ? TraceDevice() : *found;
      gpus[std::exchange(kernel.device, 0)] = device.name;
      const KernelRow row{names_[kernel.name],
                          names_[key.second],
                          kernel.grid,
                          kernel.block,
                          kernel.registers,
                          kernel.shared_bytes,
                          occupancy_of(kernel, device),
                          kernel.blocks_per_sm};
      rows.try_emplace({kernel, key.second}, row).first->second.times.add(sum);
    }
    for (auto& [id, name] : gpus) profile_.gpus.push_back({id, std::move(name)});
    for (auto& [key, row] : rows) profile_.launches.push_back(std::move(row));
  }

  void tabulate_gemms() {
    std::map<std::tuple<int, int, bool, bool, bool>, GemmRow> rows;
    for (const GemmCall& call : calls_) {
      if (!call.counted) continue;
      // A linear layer's weights are stored N x K.
      const bool linear = !call.layout_known && call.in_linear;
      const auto [entry, added] =
          rows.try_emplace({call.name, call.problem, call.layout_known, linear, call.kernels > 0});
      GemmRow& row = entry->second;
      if (added) {
        row = {names_[call.name], std::nullopt, call.layout_known || linear, call.kernels > 0};
        const absl::StatusOr<Problem> problem =
            parse_problem(names_[call.problem == kNone ? no_name_ : call.problem]);
        if (problem.ok()) row.problem = *problem;
        if (problem.ok() && linear) row.problem->trans_b = true;
      }
      row.kernels += call.kernels;
      row.times.add(row.on_gpu ? call.kernel_us : call.host_us);
    }
    for (auto& [key, row] : rows) profile_.gemms.push_back(std::move(row));
  }

  Numbering<std::unordered_map<std::string, int>> names_;
  const int no_name_ = names_.add("");
  const int linear_ = names_.add("aten::linear");
  Numbering<std::map<Signature, int>> signatures_;
  std::map<std::pair<std::string, std::string>, Thread> threads_;
  std::deque<GemmCall> calls_;
  std::deque<Kernel> kernels_;
  std::vector<Owner> owners_;
  size_t host_events_ = 0;
  size_t name_bytes_ = 0;
  double steps_us_ = 0;
  double first_kernel_us_ = INFINITY;
  double last_kernel_us_ = -INFINITY;
  Profile profile_;
};

}  // namespace

absl::StatusOr<Profile> read_trace(InputFile& file) {
  ProfileBuilder builder;
  GD_ASSIGN_OR_RETURN(const std::vector<TraceDevice> devices, read_trace_events(file, [&](TraceEvent& event) {
                        builder.add(event);
                        return builder.passed_limit();
                      }));
  return builder.finish(devices);
}

}  // namespace gd
