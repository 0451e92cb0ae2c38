#include "formats/input_file.h"

#include <zlib.h>

#include <cerrno>

#include "store/file.h"

namespace gd {

InputFile::InputFile(std::string path, gzFile_s* file) : path_(std::move(path)), file_(file, gzclose) {}

absl::StatusOr<InputFile> InputFile::open(const std::string& path) {
  gzFile file = gzopen(path.c_str(), "rbe");
  if (file == nullptr) return absl::ErrnoToStatus(errno, path);
  gzbuffer(file, 1 << 17);
  InputFile input(path, file);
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
  piece_.resize(code == Z_OK ? size : 0);
}

}  // namespace gd
