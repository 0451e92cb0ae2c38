#include "store/file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace gd {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

bool put(std::FILE* file, std::string_view content) {
  return std::fwrite(content.data(), 1, content.size(), file) == content.size() && std::fflush(file) == 0;
}

}  // namespace

absl::StatusOr<std::string> read_file(const std::string& path, size_t max_bytes) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) return absl::ErrnoToStatus(errno, path);
  const auto too_large = [&] {
    return absl::OutOfRangeError(
        absl::StrFormat("%s: larger than the limit of %g MiB", path, max_bytes / 1048576.0));
  };
  std::string content;
  // A pipe has no size.
  if (struct stat facts{}; fstat(fileno(file.get()), &facts) == 0 && S_ISREG(facts.st_mode)) {
    if (std::cmp_greater(facts.st_size, max_bytes)) return too_large();
    content.reserve(facts.st_size);
  }
  std::array<char, 16384> chunk;
  while (!std::feof(file.get())) {
    content.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file.get()));
    if (std::ferror(file.get())) return absl::ErrnoToStatus(errno, path);
    if (content.size() > max_bytes) return too_large();
  }
  return content;
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.starts_with(kMark) ? text.substr(kMark.size()) : text;
}

absl::Status write_file(const std::string& path, std::string_view content) {
  // A link stays, and the file that it leads to is replaced, but not one that is open as /dev/stdout.
  std::error_code absent;
  std::string target = std::filesystem::canonical(path, absent);
  if (absent || path.starts_with("/dev/") || path.starts_with("/proc/")) target = path;
  // Renaming would put a file in the place of a pipe, a terminal or such a link.
  const std::filesystem::file_status old = std::filesystem::symlink_status(target, absent);
  if (exists(old) && !is_regular_file(old)) {
    const File file(std::fopen(path.c_str(), "wbe"));
    return file && put(file.get(), content) ? absl::OkStatus() : absl::ErrnoToStatus(errno, path);
  }

  const std::string draft = absl::StrCat(target, ".", getpid(), ".tmp");
  const File file(std::fopen(draft.c_str(), "wbxe"));
  if (!file) return absl::ErrnoToStatus(errno, path);
  // Some file systems have no permissions, so this may fail.
  if (exists(old)) fchmod(fileno(file.get()), static_cast<mode_t>(old.permissions()));
  if (put(file.get(), content) && fsync(fileno(file.get())) == 0 &&
      std::rename(draft.c_str(), target.c_str()) == 0) {
    return absl::OkStatus();
  }
  const int cause = errno;
  std::remove(draft.c_str());
  return absl::ErrnoToStatus(cause, path);
}

}  // namespace gd
