// A back end of plain loops with faults to order, which shows that the checks and the search do their jobs.
#pragma once

#include <functional>

#include "core/backend.h"

namespace gd::testing {

enum class Fault : uint8_t {
  kNone,
  kDropsLastProduct,
  kRoundsPartialSum,  // to f16, half way along K
  kSkipsLastElement,
  kWritesPastRow,
  kMultipliesGapByZero,
  kReadsCWhenBetaIsZero,
  kVariesBetweenRuns,
  kSkipsZeros,
  kMultipliesEdgeByZero,
};

// Its strategies are Near and Far, each with the parameters x and y from 0 to 9. It runs f32 and f16 without
// an activation or scales. Its clock is `time_ms`, so that no test waits on a real one.
class LoopEngine : public Engine {
 public:
  std::function<Fault(const Config&)> fault = [](const Config&) { return Fault::kNone; };
  std::function<double(const Config&)> time_ms = [](const Config&) { return 1.0; };
  size_t rotation = 0;
  size_t memory = size_t{1} << 32;

  const Device& device() const override { return device_; }
  std::string version(std::string_view /*strategy*/) const override { return "1"; }
  absl::StatusOr<Config> default_config(const Problem& problem, const Strides& strides) const override;
  absl::Status check(const Problem& problem, const Strides& strides, const Config& config) const override;
  double estimate_ms(const Problem& /*problem*/, const Strides& /*strides*/,
                     const Config& /*config*/) const override {
    return 1;
  }
  std::vector<Strategy> strategies(const Problem& problem, const Strides& strides) const override;
  std::vector<Config> candidates(const Problem& problem, const Strides& strides) const override;
  absl::StatusOr<std::unique_ptr<Plan>> plan(const Problem& problem, const Strides& strides,
                                             const Config& config) const override;
  size_t memory_bytes() const override { return memory; }
  absl::StatusOr<Buffer> allocate(size_t bytes) const override;
  absl::Status copy(void* to, const void* from, size_t bytes) const override;
  size_t rotation_bytes() const override { return rotation; }
  absl::StatusOr<Stopwatch> stopwatch(const Plan& plan, std::span<const Operands> sets, int64_t calls,
                                      std::string_view label) const override;
  std::vector<KernelLaunch> profile(const Plan& plan, const Operands& operands) const override;

 private:
  Device device_{.backend = "loops", .name = "Plain loops"};
};

}  // namespace gd::testing
