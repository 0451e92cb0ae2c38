// What `tune` says on standard error while it runs.
#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "tune/campaign.h"
#include "tune/result_log.h"

namespace gd {

// On a terminal, a bar stays below the lines that it prints. It also writes the --csv file.
class TuneProgress : public CampaignListener {
 public:
  struct Options {
    bool verbose = false;
    std::string csv;
  };

  TuneProgress(const Engine& engine, const Workload& workload, Options options);

  absl::Status start(const std::vector<Problem>& finished) override;
  void begin(const WorkloadItem& item, double share_ms, const Progress& progress) override;
  void expand(const GridConfigs& configs) override;
  void observe(Stage stage, const Config& config, const absl::StatusOr<double>& ms,
               const Progress& progress) override;
  absl::Status end(const TuningOutcome& outcome) override;

 private:
  // Of the problem in hand.
  struct Turn {
    Problem problem;
    Elapsed elapsed;
    double shown_ms = INFINITY;
    bool has_grid = false;
    std::optional<std::pair<double, Config>> grid_best;
  };

  void print(const std::string& line);
  void draw_bar(const Progress& progress);

  const Engine& engine_;
  const Workload& workload_;
  const Options options_;
  const bool on_terminal_;
  std::optional<ResultLog> log_;
  Turn turn_;
  std::optional<Elapsed> bar_drawn_;  // none while no bar is on the screen
};

}  // namespace gd
