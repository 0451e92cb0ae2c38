#include "formats/trace.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "core/status.h"
#include "formats/trace_timeline.h"

namespace gd {
namespace {

using namespace trace;

// Who made a launch.
struct Owner {
  double correlation;
  int op;    // the innermost operator's name
  int call;  // the GEMM call around it, or kNone
};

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

// It uses the timeline up.
class ProfileBuilder {
 public:
  explicit ProfileBuilder(Timeline& timeline) : timeline_(timeline) {}

  Profile build() {
    profile_.elapsed_us = timeline_.steps_us > 0
                              ? timeline_.steps_us
                              : std::max(timeline_.last_kernel_us - timeline_.first_kernel_us, 0.0);
    for (auto& [id, thread] : timeline_.threads) find_owners(thread);
    std::ranges::sort(owners_, {}, &Owner::correlation);
    tabulate_kernels();
    tabulate_gemms();
    profile_.sort();
    return std::move(profile_);
  }

 private:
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
    GemmCall& call = timeline_.calls[op.call];
    call.in_linear = frame.in_linear;
    // Inside another GEMM operator it is a step of that one, as when a CPU's bmm loops over its items. Inside
    // itself it is the real call, as after autocast has changed the types.
    if (parent.call != kNone && timeline_.calls[parent.call].name != call.name) {
      call.counted = false;
      return frame;
    }
    if (parent.call != kNone) timeline_.calls[parent.call].counted = false;
    frame.call = op.call;
    return frame;
  }

  void tabulate_kernels() {
    std::map<std::pair<int, int>, Times> times;  // by signature and operator
    for (const Kernel& kernel : timeline_.kernels) {
      const auto owner = std::ranges::lower_bound(owners_, kernel.correlation, {}, &Owner::correlation);
      const bool owned = owner != owners_.end() && owner->correlation == kernel.correlation;
      times[{kernel.signature, owned ? owner->op : no_name_}].add(kernel.duration_us);
      if (!owned || owner->call == kNone) continue;
      ++timeline_.calls[owner->call].kernels;
      timeline_.calls[owner->call].kernel_us += kernel.duration_us;
    }

    std::map<int64_t, std::string> gpus;
    std::map<std::pair<Signature, int>, KernelRow> rows;  // the GPUs together
    for (const auto& [key, sum] : times) {
      Signature kernel = timeline_.signatures[key.first];
      const auto found = std::ranges::find(timeline_.devices, kernel.device, &TraceDevice::id);
      const TraceDevice device = found == timeline_.devices.end() ? TraceDevice() : *found;
      gpus[std::exchange(kernel.device, 0)] = device.name;
      const KernelRow row{timeline_.names[kernel.name],
                          timeline_.names[key.second],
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
    for (const GemmCall& call : timeline_.calls) {
      if (!call.counted) continue;
      // A linear layer's weights are stored N x K.
      const bool linear = !call.layout_known && call.in_linear;
      const auto [entry, added] =
          rows.try_emplace({call.name, call.problem, call.layout_known, linear, call.kernels > 0});
      GemmRow& row = entry->second;
      if (added) {
        row = {timeline_.names[call.name], std::nullopt, call.layout_known || linear, call.kernels > 0};
        const absl::StatusOr<Problem> problem =
            parse_problem(timeline_.names[call.problem == kNone ? no_name_ : call.problem]);
        if (problem.ok()) row.problem = *problem;
        if (problem.ok() && linear) row.problem->trans_b = true;
      }
      row.kernels += call.kernels;
      row.times.add(row.on_gpu ? call.kernel_us : call.host_us);
    }
    for (auto& [key, row] : rows) profile_.gemms.push_back(std::move(row));
  }

  Timeline& timeline_;
  const int no_name_ = timeline_.names.add("");
  const int linear_ = timeline_.names.add("aten::linear");
  std::vector<Owner> owners_;
  Profile profile_;
};

}  // namespace

absl::StatusOr<Profile> read_trace(InputFile& file) {
  Timeline timeline;
  GD_RETURN_IF_ERROR(read_timeline(file, timeline));
  return ProfileBuilder(timeline).build();
}

}  // namespace gd
