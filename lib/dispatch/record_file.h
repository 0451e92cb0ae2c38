// The CSV file that GEMMDISPATCH_RECORD names. It is whole at every moment, and processes can share it.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace gd {

struct RecordRow {
  std::string problem;
  int64_t calls = 0;
  double time_ms = 0;
  off_t offset = -1;  // in the file, once it is there
};

// Each process appends rows of its own, padded so that it can update them in place. For one thread at a time.
class RecordFile {
 public:
  // Starts the file anew, unless another process is recording in it or has done so after `since`.
  // Refuses, untouched, a file that holds anything but a recording.
  static absl::StatusOr<std::unique_ptr<RecordFile>> open(const std::string& path,
                                                          std::chrono::system_clock::time_point since);
  RecordFile(const RecordFile&) = delete;
  ~RecordFile();

  absl::Status append(RecordRow& row);
  absl::Status update(std::span<const RecordRow* const> rows);
  // Ends this process's part. The last one to leave sums the rows of each problem, the most time first.
  absl::Status leave();

 private:
  RecordFile(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

  absl::Status join(std::chrono::system_clock::time_point since);
  absl::Status check_descriptor() const;
  absl::Status checked(bool succeeded) const;

  const std::string path_;
  const int descriptor_;
  std::pair<dev_t, ino_t> identity_{};
};

}  // namespace gd
