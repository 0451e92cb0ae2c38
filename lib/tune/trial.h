// One problem's operands on a device, on which any Plan can be checked and timed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "tune/inputs.h"
#include "tune/reference.h"
#include "tune/timing.h"

namespace gd {

// After a fault, a GPU fails every call until the process ends.
bool answers(const Engine& engine);

// How much of the device's memory a Trial's operands may take.
double usable_bytes(const Engine& engine);

// What cold timing on a CPU rotates through: several times any last-level cache, as a model's weights are.
inline constexpr size_t kColdRotationBytes = size_t{512} << 20;

// What the copies of B add up to when it alone is cold.
size_t cold_weight_bytes();

// kQuick checks up to 4,096 elements, and kWide up to 65,536; fewer where K is long.
enum class Coverage : uint8_t { kQuick, kWide };

class Trial {
 public:
  // Refuses a problem that would not fit in the device's memory. Timings rotate through `rotation_bytes` of
  // operands; by default, the engine's.
  static absl::StatusOr<std::unique_ptr<Trial>> create(const Engine& engine, const Problem& problem,
                                                       const Strides& strides,
                                                       std::optional<size_t> rotation_bytes = {});

  // As the tuner times it. Where `cold`, each call reads another copy of B, while A and C stay in the cache
  // as a model's activations do. A device whose engine rotates all its operands keeps to that.
  static absl::StatusOr<std::unique_ptr<Trial>> for_tuning(const Engine& engine, const Problem& problem,
                                                           bool cold);

  const Problem& problem() const { return inputs_.problem; }
  const Strides& strides() const { return inputs_.strides; }
  // Whether the timings find their operands outside the cache.
  bool cold() const { return sets_.size() > 1 || weights_.copies > 0; }
  const Operands& first_set() const { return sets_[0]; }

  // The operand sets, which hold equal data, with the workspace that `plan` wants. They last as long as this.
  absl::StatusOr<std::span<const Operands>> operands(const Plan& plan);

  // Runs the plan once on a poisoned output. A wrong answer is DataLoss.
  absl::Status check(const Plan& plan, Coverage coverage = Coverage::kQuick,
                     Strictness strictness = Strictness::kOurs);

  // Check the plan first, which also warms it. The plan and this must outlive the result. A reading that no
  // hardware could achieve, such as zero or NaN, is DataLoss.
  absl::StatusOr<Timer> timer(const Plan& plan, const Sampling& sampling, std::string_view label);

 private:
  struct Workspace {
    Buffer buffer;
    std::vector<Operands> sets;
  };

  // The copies of B that timings take in turn, whichever plan they run. None unless B alone is cold.
  struct Weights {
    int64_t copies = 0;
    size_t pitch = 0;
    int64_t next = 0;
  };
  class ColdPlan;

  static absl::StatusOr<std::unique_ptr<Trial>> make(const Engine& engine, const Problem& problem,
                                                     const Strides& strides, size_t rotation_bytes,
                                                     size_t weight_rotation_bytes);
  Trial(const Engine& engine, Inputs inputs) : engine_(engine), inputs_(std::move(inputs)) {}

  absl::Status place_operands(int64_t set_count);
  absl::StatusOr<std::byte*> allocate(size_t bytes);
  absl::StatusOr<std::byte*> upload(const Input& input, int64_t copies);
  absl::Status fill(void* to, size_t bytes, std::span<const std::byte> block) const;
  absl::Status repeat(void* start, size_t filled, size_t bytes) const;
  absl::StatusOr<std::vector<double>> read_output(std::span<const int64_t> offsets) const;
  const Reference& reference(Coverage coverage);

  const Engine& engine_;
  Inputs inputs_;
  std::vector<Buffer> buffers_;
  std::vector<Operands> sets_;
  Weights weights_;
  std::map<size_t, Workspace> workspaces_;   // by size; a stopwatch may still hold a smaller one
  std::map<int64_t, Reference> references_;  // by the limit on their elements
};

}  // namespace gd
