#include "formats/input_file.h"

#include <sys/stat.h>
#include <zlib.h>

#include <cerrno>

#include "absl/strings/str_format.h"
#include "store/file.h"

namespace gd {

InputFile::InputFile(std::string path, gzFile_s* file, int64_t max_bytes)
    : path_(std::move(path)), file_(file, gzclose), max_bytes_(max_bytes) {}

absl::Status InputFile::too_large() const {
  return absl::OutOfRangeError(
      absl::StrFormat("%s: holds more than the limit of %d MiB", path_, max_bytes_ >> 20));
}

absl::StatusOr<InputFile> InputFile::open(const std::string& path, int64_t max_bytes) {
  gzFile file = gzopen(path.c_str(), "rbe");
  if (file == nullptr) return absl::ErrnoToStatus(errno, path);
  gzbuffer(file, 1 << 17);
  InputFile input(path, file, max_bytes);
  if (struct stat facts{}; stat(path.c_str(), &facts) == 0 && facts.st_size > max_bytes)
    return input.too_large();
  input.advance();
  if (!input.status_.ok()) return input.status_;
  input.piece_.erase(0, input.piece_.size() - without_byte_order_mark(input.piece_).size());
  return input;
}

void InputFile::advance() {
  piece_.resize(1 << 20);
  const int size = gzread(file_.get(), piece_.data(), piece_.size());
  int code = Z_OK;
  const char* message = gzerror(file_.get(), &code);  // it begins with the path
  if (code != Z_OK) status_ = absl::DataLossError(message);
  if (gztell(file_.get()) > max_bytes_) status_ = too_large();
  piece_.resize(status_.ok() ? size : 0);
}

}  // namespace gd
