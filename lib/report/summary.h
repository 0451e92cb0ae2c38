// Which strategies and configs do well across the problems of a tuning campaign.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "store/database.h"

namespace gd {

inline constexpr double kDefaultToleranceMs = 0.01;

struct Run {
  std::shared_ptr<const Config> config;  // shared by all the runs of that config
  double time_ms = 0;
  double reshape_ms = 0;
  double kernel_ms = 0;
};

struct ProblemSummary {
  Problem problem;
  Run best;  // the database's winner
  // For each strategy in turn, its fastest run and those less than the tolerance behind, fastest first.
  std::vector<Run> leaders;
};

struct Votes {
  std::shared_ptr<const Config> config;
  int64_t count = 0;  // of its runs among the leaders
};

struct StrategySummary {
  std::string name;
  int64_t runs = 0;
  int64_t problems = 0;
  int64_t wins = 0;
  std::vector<Votes> votes;  // most first
  double votes_stddev = 0;   // of the population: the higher, the more a few configs stand out
};

// The measurements whose times can be compared: one device, one tuner and one thread count.
struct CampaignSummary {
  Device device;
  std::string source;
  int threads = 0;
  int64_t runs = 0;
  std::vector<StrategySummary> strategies;  // by name
  std::vector<ProblemSummary> problems;     // by size
};

struct Summary {
  std::vector<CampaignSummary> campaigns;
  int64_t unreadable_rows = 0;
};

// An infinite tolerance keeps every run.
absl::StatusOr<Summary> summarize(const Database& database, const DeviceFilter& wanted, double tolerance_ms);

}  // namespace gd
