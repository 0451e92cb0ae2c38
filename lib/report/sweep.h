// Times every combination of some settings, and lays the results out as series over one of them.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "dispatch/backends.h"
#include "report/chart.h"
#include "store/database.h"

namespace gd {

// In the order in which they are tried for the x axis.
inline constexpr const char* kSweepAxes[] = {"size",   "m",     "n",         "k",        "batch", "threads",
                                             "layout", "dtype", "precision", "strategy", "words", "cache"};

inline bool is_numeric_axis(std::string_view axis) {
  return axis == "size" || axis.size() == 1 || axis == "batch" || axis == "threads";
}

inline constexpr size_t kMaxSweepPoints = 10000;

// The values of each axis, as the user wrote them. An axis that is absent takes its default.
using SweepAxes = std::map<std::string, std::vector<std::string>>;

struct SweepPoint {
  std::string x;
  std::string series;  // its values on the other axes that vary
  Problem problem;
  int threads = 0;
  std::string strategy;  // `auto`, `default` or a strategy's name
  std::string cache;     // `warm`, `cold` or `auto`

  // Filled in by measuring.
  Config config;
  std::string source;  // where the config came from
  std::vector<double> samples_ms;
};

struct Sweep {
  std::string device;
  std::string x_axis;
  std::vector<SweepPoint> points;    // those of one x lie together
  std::vector<std::string> skipped;  // combinations that mean nothing, such as f16 with tf32, and why
};

// `x_axis` may be empty. Every error is in the caller's text.
absl::StatusOr<Sweep> plan_sweep(const SweepAxes& axes, const std::string& x_axis);

// Hears of each point's end. A point that fails is dropped from the sweep.
using SweepObserver = std::function<void(const SweepPoint&, const absl::Status&)>;

// Checks each point's answer, then takes `runs` samples. The series at one x take turns, so that a machine's
// drift touches them alike.
absl::Status measure_sweep(Sweep& sweep, const DeviceId& device, const Database& database, int runs,
                           const SweepObserver& observe);

struct SampleStatistics {
  explicit SampleStatistics(std::span<const double> samples);

  double mean, median, min, max;
  double stddev = 0;  // of the sample
  double margin = 0;  // half the width of the mean's 95% confidence interval, by Student's t
};

// NotFound, with the series that there are, unless the name is one's in any letter case.
absl::StatusOr<std::string> find_series(const Sweep& sweep, const std::string& name);

// The point's FLOP/s over the baseline series' at the same x; 0 if that has no point there.
double relative_speed(const Sweep& sweep, const SweepPoint& point, const std::string& baseline);

// Of TFLOP/s or of time; with a baseline, of relative speed.
Chart sweep_chart(const Sweep& sweep, bool of_time, const std::string& baseline);

}  // namespace gd
