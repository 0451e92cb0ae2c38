// A CSV file that gains a row as each config is measured.
#pragma once

#include <fstream>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "tune/workload.h"

namespace gd {

// Its columns are problem, strategy, each parameter, time_ms, gflops and failure.
class ResultLog {
 public:
  // Starts the file anew, but for the rows of the `finished` problems.
  static absl::StatusOr<ResultLog> open(const std::string& path, const Engine& engine,
                                        const Workload& workload, const std::vector<Problem>& finished);

  void add(const Problem& problem, const Config& config, const absl::StatusOr<double>& ms);
  // The first failure to write.
  const absl::Status& status() const { return status_; }

 private:
  void write(const std::string& text);

  std::string path_;
  std::vector<std::string> parameters_;
  std::ofstream file_;
  absl::Status status_;
};

}  // namespace gd
