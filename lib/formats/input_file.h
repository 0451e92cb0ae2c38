// Reads a file or a pipe piece by piece, through gzip if it needs that.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

struct gzFile_s;

namespace gd {

class InputFile {
 public:
  static constexpr int64_t kMaxBytes = int64_t{32} << 30;

  // Reads the first piece, less any byte-order mark. The limit holds after decompression.
  static absl::StatusOr<InputFile> open(const std::string& path, int64_t max_bytes = kMaxBytes);

  const std::string& path() const { return path_; }
  // Up to 1 MiB, with a zero byte after it. It is empty at the end, and after a failure.
  std::string_view piece() const { return piece_; }
  void advance();
  // Why the pieces ended early.
  const absl::Status& status() const { return status_; }

 private:
  InputFile(std::string path, gzFile_s* file, int64_t max_bytes);
  absl::Status too_large() const;

  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  int64_t max_bytes_;
  std::string piece_;
  absl::Status status_;
};

}  // namespace gd
