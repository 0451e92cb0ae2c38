// What `gemmdb query` finds for each device.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "dispatch/choose.h"
#include "store/database.h"

namespace gd {

// A Choice that outlives its Chooser, with the measurements behind it.
struct Answer {
  Device device;
  Source source = Source::kDefault;
  Config config;
  std::string reason;
  std::optional<Winner> timed;  // the row, if it was timed on this problem and device
  std::vector<std::pair<Winner, std::string>> passed_over;

  // Filled in by `explain`.
  std::vector<Measurement> runners_up;  // the best run of each other config, fastest first
  std::vector<KernelLaunch> launches;
};

struct Answers {
  std::vector<Answer> found;  // this machine's devices first
  std::vector<std::pair<Device, absl::Status>> missing;
};

// Asks the runtime's Chooser about each wanted device, local or stored. `threads` is as in EngineOptions.
absl::StatusOr<Answers> find_answers(const Database& database, const Problem& problem,
                                     const DeviceFilter& wanted, int threads);

absl::Status explain(const Database& database, const Problem& problem, Answer& answer);

}  // namespace gd
