// How a campaign divides its time.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "tune/workload.h"

namespace gd {

// Marks the problems whose weights, by their next call, the rest of the workload has pushed out of the cache.
void mark_cold(Workload& workload, size_t cache_bytes);

// The speed of a problem today, beside the most that could be hoped for.
struct Standing {
  double call_ms = 0;
  double room = 0;  // the share of that time which lies above the ceiling
};

// The ceiling is the lower of two speeds that the device is seen to reach: its arithmetic on a large square
// problem of the same types, and its bandwidth on a matrix-vector product of as many bytes.
class Roofline {
 public:
  // Gives a call's milliseconds, measured or modelled.
  using Clock = std::function<absl::StatusOr<double>(const Problem&, bool cold)>;

  Roofline(const Engine& engine, Clock clock) : engine_(engine), clock_(std::move(clock)) {}

  absl::StatusOr<Standing> assess(const Problem& problem, bool cold);

 private:
  const Problem& square_like(const Problem& problem);
  double reference_ms(const Problem& problem, bool cold);

  const Engine& engine_;
  Clock clock_;
  std::map<std::string, Problem> squares_;  // by their types
  std::map<std::pair<std::string, bool>, double> references_;
};

// By the cost model, for the default config.
absl::StatusOr<double> modelled_ms(const Engine& engine, const Problem& problem);

// What a problem asks of the budget.
struct Claim {
  double stake = 1;     // calls x time x room: the most that tuning could save
  double least_ms = 1;  // what the briefest search takes
};

Claim claim_of(const WorkloadItem& item, const Standing& standing);

// The share of `left_ms` for one claim, where `open` sums it and all that come after it. Each gets its least,
// from half of the time at most. Of the rest, a fifth goes equally and the remainder by stake.
double share_ms(const Claim& claim, const Claim& open, size_t open_count, double left_ms);

}  // namespace gd
