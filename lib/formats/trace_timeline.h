// The operators, launches and kernels of a trace, held in a few bytes each.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/trace_events.h"

namespace gd::trace {

inline constexpr int kNone = -1;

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

// Events come in the file's order, which is not that of time.
struct Timeline {
  std::vector<TraceDevice> devices;
  Numbering<std::unordered_map<std::string, int>> names;  // of operators, kernels and problems
  Numbering<std::map<Signature, int>> signatures;
  std::map<std::pair<std::string, std::string>, Thread> threads;  // by process and thread
  std::deque<GemmCall> calls;
  std::deque<Kernel> kernels;
  double steps_us = 0;
  double first_kernel_us = INFINITY;
  double last_kernel_us = -INFINITY;
};

// Refuses a trace that would take over about 5 GB.
absl::Status read_timeline(InputFile& file, Timeline& timeline);

}  // namespace gd::trace
