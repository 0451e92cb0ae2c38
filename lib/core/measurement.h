#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "core/config.h"
#include "core/device.h"
#include "core/problem.h"

namespace gd {

struct Phase {
  std::string name;  // reshape or kernel
  std::vector<double> samples_ms;
};

// One kernel that a call launched on a GPU, as the vendor's profiler saw it.
struct KernelLaunch {
  std::string name;
  std::array<int, 3> grid{};
  std::array<int, 3> block{};
  int registers = 0;  // of each thread
  int shared_bytes = 0;
  double occupancy = 0;  // theoretical, from 0 to 1
  double time_us = 0;
};

inline constexpr char kOwnTuner[] = "gemmdb";

// One run of one Config on one Problem and Device.
struct Measurement {
  Device device;
  Problem problem;
  Config config;
  std::vector<Phase> phases;
  double time_ms = 0;   // the figure that ranks it: a statistic of each phase's samples, summed
  int threads = 0;      // 0 where the device has no thread count
  bool cold = false;    // the operands were not in cache
  std::string source;   // kOwnTuner, or the tuner that it was imported from
  std::string version;  // Engine::version of its strategy, or the other tuner's version
  std::vector<KernelLaunch> launches;
  std::string statistic;    // what time_ms takes from the samples: mean, median or min
  std::string origin;       // the other tuner's own name for the run, which tells repeats apart
  int64_t measured_at = 0;  // Unix milliseconds; 0 if unknown
  bool chosen = false;      // our tuner made it the winner, after timing it against the default
  double default_ms = 0;    // if chosen, the default config's time in that contest
};

// A Config that could not be timed. The problem and the config are in their text forms.
struct Failure {
  std::string problem;
  std::string config;
  std::string reason;
  bool deadly = false;  // it crashed or hung the driver
};

}  // namespace gd
