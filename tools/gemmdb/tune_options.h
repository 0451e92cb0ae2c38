// The command line of `tune`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command.h"
#include "dispatch/backends.h"
#include "slurm.h"
#include "tune/campaign.h"
#include "tune/shard.h"
#include "tune_progress.h"

namespace gd {

class TuneOptions {
 public:
  Usage usage();
  // Checks what was typed, and fills in the members that need parsing.
  absl::Status read(const CommonOptions& common);

  bool has_budget() const { return !budget_.empty(); }
  // All that decides what is measured. A rerun with another budget is the same campaign.
  std::string identity(const Workload& workload) const;

  std::vector<std::string> arguments;
  std::string dtype, cache;
  bool stale = false, restart = false;
  DeviceId device;
  std::optional<Shard> shard;
  SlurmOptions slurm;
  TunerOptions tuner;
  CampaignOptions campaign;
  TuneProgress::Options progress;

 private:
  absl::Status read_grid();

  // As typed.
  std::string device_ = "cpu";
  std::string budget_, configs_, shard_text_, timeout_;
  std::vector<std::string> parameters_;
  bool exhaustive_ = false;
};

}  // namespace gd
