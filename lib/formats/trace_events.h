// The parts of a PyTorch or Paddle trace that matter here, streamed from its JSON.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/input_file.h"

namespace gd {

struct TraceDevice {
  double id = 0;
  std::string name;
  double compute_major = 0;
  double sms = 0;
  double threads_per_sm = 0;
  double registers_per_sm = 0;
  double shared_bytes_per_sm = 0;
};

// One argument of an operator.
struct TraceInput {
  std::string name;  // Paddle only: PyTorch goes by position
  std::string type;
  std::string value;  // of a scalar
  std::vector<int64_t> dims;
  std::vector<int64_t> strides;
};

// A span of time: an event whose phase is X. Each field has one meaning under all its spellings.
struct TraceEvent {
  std::string phase;
  std::string category;
  std::string name;
  std::string process;
  std::string thread;
  double start_us = 0;
  double duration_us = 0;
  std::string precise_start;  // Paddle's, such as "12.345 us"

  std::optional<double> correlation;  // what a kernel shares with the call that launched it
  double device = 0;
  std::array<int64_t, 3> grid{};
  std::array<int64_t, 3> block{};
  double registers = 0;
  double shared_bytes = 0;
  std::optional<double> blocks_per_sm;
  std::optional<double> occupancy_percent;

  std::vector<TraceInput> inputs;
};

// Gives null to go on, or else the limit that the trace has passed.
using TraceVisitor = std::function<const char*(TraceEvent&)>;

// Visits the events in the file's order, and returns the devices. Its memory does not grow with the file.
absl::StatusOr<std::vector<TraceDevice>> read_trace_events(InputFile& file, const TraceVisitor& visit);

}  // namespace gd
