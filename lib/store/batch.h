#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/measurement.h"

namespace gd {

// Measurements on their way into a Database, checked and encoded beforehand so that the write lock is
// held briefly. A row takes a fraction of a Measurement's memory.
class MeasurementBatch {
 public:
  struct Row {
    size_t device = 0;  // among devices()
    std::string problem;
    int64_t fingerprint = 0;
    int threads = 0;
    bool cold = false;
    bool chosen = false;
    std::string source;
    std::string version;
    std::string config;
    std::string samples;
    std::string statistic;
    std::string origin;
    double time_ms = 0;
    double default_ms = 0;
    int64_t measured_at = 0;
    std::vector<KernelLaunch> launches;
  };

  // Refuses a measurement that must never win, such as one whose time is zero or NaN.
  absl::Status add(const Measurement& measurement);

  const std::vector<Device>& devices() const { return devices_; }
  const std::deque<Row>& rows() const { return rows_; }

 private:
  std::vector<Device> devices_;
  std::map<std::array<std::string, 4>, size_t> device_places_;
  std::deque<Row> rows_;
};

}  // namespace gd
