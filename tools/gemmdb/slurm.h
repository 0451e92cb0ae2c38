// `gemmdb tune --slurm`: a campaign as a job array, with a merge after it.
#pragma once

#include <string>
#include <vector>

#include "command.h"
#include "tune/workload.h"

namespace gd {

struct SlurmOptions {
  bool wanted = false;
  int shards = 0;
  std::string sbatch;

  std::vector<Option> options();
  // Refuses the others without --slurm.
  absl::Status check() const;
};

// Each shard runs `gemmdb tune` on a copy of the workload, with the options that `tune` was given.
absl::Status submit_campaign(const SlurmOptions& slurm, const Workload& workload, const Usage& tune,
                             const CommonOptions& common);

}  // namespace gd
