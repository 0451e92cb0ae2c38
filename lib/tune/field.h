// The configs of one search, which it checks, times and races. The search decides which, and for how long.
#pragma once

#include <cmath>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tune/search.h"
#include "tune/trial.h"

namespace gd {

class Field {
 public:
  // Within this ratio to the leading time, a config may reach the final.
  static constexpr double kContending = 1.2;

  struct Entry {
    Config config;
    std::unique_ptr<Plan> plan;  // dropped once it is out of the running
    Stopwatch stopwatch;
    std::vector<double> samples;  // the latest, so that they compare with others' on a drifting machine
    double ms = INFINITY;
    bool seeded = false;  // the default or an incumbent
    absl::Status status;

    bool runs() const { return status.ok() && plan != nullptr; }
  };

  Field(const Engine& engine, const SearchOptions& options, Trial& trial);

  const std::deque<Entry>& entries() const { return entries_; }
  bool contains(const Config& config) const { return by_text_.contains(to_string(config)); }
  // Null until some config has worked.
  const Entry* leader() const { return leader_; }
  // Those still in the running, the fastest first.
  std::vector<Entry*> ranked();
  // About how long one reading of a contender takes.
  double reading_ms() const { return std::max(sample_ms_, leader_ == nullptr ? 0 : leader_->ms); }

  // Times a config, for the first time or again. One that threatens the leader races it, within `left_ms`.
  Entry& screen(const Config& config, Stage stage, double left_ms);
  // A runner that fails drops out.
  void hold_race(const std::vector<Entry*>& runners, const Rounds& rounds);
  bool passes_wide_check(Entry& entry);

  void report(Stage stage, const Entry& entry) const;
  // A null winner is an error, which names the first failure.
  absl::StatusOr<SearchResult> result(const Entry* winner, const Entry& untuned);

 private:
  absl::Status measure(Entry& entry);
  void announce(const Config& config) const;
  void disqualify(Entry& entry, const absl::Status& status) const;

  const Engine& engine_;
  const SearchOptions& options_;
  Trial& trial_;
  const double sample_ms_;

  std::deque<Entry> entries_;
  std::map<std::string, Entry*> by_text_;
  Entry* leader_ = nullptr;
};

}  // namespace gd
