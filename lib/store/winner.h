// The best known Config for each problem: all that the runtime reads of a database or a shipped table.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/device.h"
#include "core/measurement.h"

namespace gd {

// A device has one for each problem, thread count and source. The problem and the config stay text, since
// parsing thousands would delay a first call that needs one. Either may have been edited into nonsense.
struct Winner {
  std::string problem;  // canonical, as to_string(Problem) gives it
  int threads = 0;
  std::string source;  // kOwnTuner, or the tuner that it was imported from
  std::string config;  // for parse_config
  std::string version;
  double time_ms = 0;
  double default_ms = 0;  // 0 if unknown
  bool cold = false;
  int64_t measured_at = 0;

  std::string_view strategy() const { return std::string_view(config).substr(0, config.find(' ')); }
  // Whether this is the copy of that measurement, given that both are of one device and problem.
  bool came_from(const Measurement& measurement) const;
  // A run of one sample which, stored alone, gives this winner again.
  absl::StatusOr<Measurement> as_measurement(const Device& device) const;

  friend bool operator==(const Winner&, const Winner&) = default;
};

struct DeviceWinners {
  Device device;
  std::vector<Winner> winners;  // sorted by problem text, then threads, then source

  // The winners of one problem, by binary search on its canonical text.
  std::span<const Winner> find(std::string_view problem) const;
  // Establishes the order that `find` needs.
  void sort();

  friend bool operator==(const DeviceWinners&, const DeviceWinners&) = default;
};

// Says whose winners to read. An empty one takes every device.
using DeviceFilter = std::function<bool(const Device&)>;

}  // namespace gd
