#include "core/backend.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "core/adjacent.h"
#include "core/container.h"
#include "core/status.h"

namespace gd {

std::vector<Config> Engine::neighbours(const Problem& problem, const Strides& strides,
                                       const Config& config) const {
  return adjacent_configs(strategies(problem, strides), config);
}

absl::StatusOr<void*> Engine::address_of(void* /*buffer*/, size_t /*offset*/) const {
  return absl::InvalidArgumentError("the " + device().backend + " back end takes pointers, not buffers");
}

absl::StatusOr<size_t> Engine::packed_bytes(const Problem& /*problem*/) const {
  return absl::UnimplementedError("the " + device().backend + " back end takes no packed weights");
}

absl::Status Engine::pack(const Problem& problem, const Strides& /*strides*/, const void* /*b*/,
                          void* /*packed*/) const {
  return Engine::packed_bytes(problem).status();
}

size_t Engine::memory_bytes() const {
  // Past its container's limit a process is killed, and not refused.
  const int64_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(installed, Container().memory_bytes().value_or(installed));
}

std::string Engine::packed_layout() const {
  return device().backend + " " + device().family + " " + device().features + " " GD_RELEASE;
}

absl::StatusOr<Stopwatch> Engine::stopwatch(const Plan& plan, std::span<const Operands> sets, int64_t calls,
                                            std::string_view /*label*/) const {
  return [&plan, sets, calls, next = size_t{0}]() mutable -> absl::StatusOr<double> {
    const auto start = std::chrono::steady_clock::now();
    for (int64_t call = 0; call < calls; ++call) {
      GD_RETURN_IF_ERROR(plan.run(sets[next]));
      if (++next == sets.size()) next = 0;
    }
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() /
           calls;
  };
}

std::vector<KernelLaunch> Engine::profile(const Plan& /*plan*/, const Operands& /*operands*/) const {
  return {};
}

}  // namespace gd
