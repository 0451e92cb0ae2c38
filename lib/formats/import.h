// Finds and reads other tuners' result files.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/device.h"
#include "store/batch.h"

namespace gd {

struct ImportOptions {
  std::optional<Device> device;    // in place of the files' own; with no back end, it takes theirs
  std::optional<Problem> problem;  // for the files that name none
  std::string statistic = "mean";
};

struct SkippedFile {
  std::string path;
  std::string reason;
};

struct Import {
  MeasurementBatch batch;
  std::vector<SkippedFile> skipped;        // results that cannot be used, sorted by path
  std::vector<SkippedFile> skipped_parts;  // rows of files whose other rows were taken
  int64_t other_files = 0;                 // found in a folder, and no tuner's results
};

// Takes files, and folders at any depth. A path that cannot be read fails the whole import, since what
// it hides may be the winner.
absl::StatusOr<Import> read_results(std::span<const std::string> paths, const ImportOptions& options);

}  // namespace gd
