// Tunes a workload's problems one after another, within one budget.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tune/grid.h"
#include "tune/journal.h"
#include "tune/tuner.h"

namespace gd {

struct CampaignOptions {
  double budget_ms = 0;  // may be infinite, for a grid
  // The time used so far, by this run and those that it goes on from.
  std::function<double()> spent_ms;
  // Equal shares in the workload's order, in place of the largest stake first.
  bool even = false;
  std::string strategy;  // if given, the only one to search
  std::optional<GridSpec> grid;
};

// What is kept of a search.
struct Tuned {
  Measurement winner;
  double default_ms = 0;
  size_t timed = 0;
  std::vector<Failure> failures;
  int64_t dropped = 0;   // configs of the grid that cannot run
  size_t unreached = 0;  // and those that the budget left out
  bool busy = false;
};

struct TuningOutcome {
  WorkloadItem item;
  // DeadlineExceeded if the budget ran out before the problem's turn.
  absl::StatusOr<Tuned> tuned;
};

struct Progress {
  size_t done = 0;
  size_t total = 0;
  double spent_ms = 0;
  double left_ms = 0;  // an estimate; infinite while there is none
};

class CampaignListener {
 public:
  virtual ~CampaignListener() = default;
  // First of all, with the problems that an earlier run finished.
  virtual absl::Status start(const std::vector<Problem>& /*finished*/) { return absl::OkStatus(); }
  virtual void begin(const WorkloadItem& /*item*/, double /*share_ms*/, const Progress& /*progress*/) {}
  virtual void expand(const GridConfigs& /*configs*/) {}
  virtual void observe(Stage /*stage*/, const Config& /*config*/, const absl::StatusOr<double>& /*ms*/,
                       const Progress& /*progress*/) {}
  // An error stops the campaign.
  virtual absl::Status end(const TuningOutcome& /*outcome*/) { return absl::OkStatus(); }
};

struct CampaignResult {
  std::vector<TuningOutcome> outcomes;  // in the workload's order
  absl::Status status;                  // what stopped it early, such as a full disk
};

// Commits each problem as soon as it is done, and passes over those that the journal says are. Discards the
// journal once every problem has had its turn.
CampaignResult run_campaign(Tuner& tuner, const Workload& workload, const CampaignOptions& options,
                            Journal& journal, CampaignListener& listener);

}  // namespace gd
