#include "dispatch/record_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/status.h"
#include "store/csv.h"

namespace gd {
namespace {

constexpr std::string_view kHeader = "problem,calls,time_ms\n";
// What follows the problem in a padded row: room for any count, and for centuries.
constexpr size_t kPaddedBytes = 44;

std::string format(const RecordRow& row) {
  return absl::StrFormat("\"%s\",%d,%.6f", row.problem, row.calls, row.time_ms);
}

std::string padded(const RecordRow& row) {
  std::string text = format(row);
  text.resize(row.problem.size() + kPaddedBytes, ' ');
  return text + '\n';
}

bool put(int descriptor, std::string_view text, off_t offset) {
  errno = ENOSPC;  // what a short write means
  return pwrite(descriptor, text.data(), text.size(), offset) == std::ssize(text);
}

std::string get(int descriptor, size_t bytes, off_t offset = 0) {
  std::string text(bytes, '\0');
  text.resize(std::max<ssize_t>(pread(descriptor, text.data(), bytes, offset), 0));
  return text;
}

absl::StatusOr<std::string> sum_rows(std::string_view text, const std::string& path) {
  std::map<std::string, RecordRow> sums;
  GD_RETURN_IF_ERROR(read_csv(text, path, [&](const CsvRow& cells) {
    if (cells.line == 1) return absl::OkStatus();
    RecordRow row;
    if (cells.cells.size() != 3 || !absl::SimpleAtoi(cells.cells[1], &row.calls) ||
        !absl::SimpleAtod(cells.cells[2], &row.time_ms)) {
      return absl::DataLossError("not a row of a recording");
    }
    RecordRow& sum = sums.try_emplace(cells.cells[0], RecordRow{cells.cells[0]}).first->second;
    if (__builtin_add_overflow(sum.calls, row.calls, &sum.calls))
      return absl::DataLossError("too many calls");
    sum.time_ms += row.time_ms;
    return absl::OkStatus();
  }));
  std::multimap<double, const RecordRow*, std::greater<>> by_time;
  for (const auto& [problem, row] : sums) by_time.emplace(row.time_ms, &row);
  std::string summed(kHeader);
  for (const auto& [time_ms, row] : by_time) absl::StrAppend(&summed, format(*row), "\n");
  return summed;
}

}  // namespace

absl::StatusOr<std::unique_ptr<RecordFile>> RecordFile::open(const std::string& path,
                                                             std::chrono::system_clock::time_point since) {
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, path);
  std::unique_ptr<RecordFile> file(new RecordFile(path, descriptor));
  GD_RETURN_IF_ERROR(file->join(since));
  return file;
}

RecordFile::~RecordFile() {
  if (check_descriptor().ok()) close(descriptor_);
}

// Every recording process holds a shared lock, so one that gets the exclusive lock is alone. Where the file
// system has no locks, each takes itself to be.
absl::Status RecordFile::join(std::chrono::system_clock::time_point since) {
  const auto share = [&] {
    while (flock(descriptor_, LOCK_SH) != 0 && errno == EINTR) continue;
  };
  const bool alone = flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
  if (!alone) share();
  struct stat status {};
  GD_RETURN_IF_ERROR(checked(fstat(descriptor_, &status) == 0));
  identity_ = {status.st_dev, status.st_ino};
  if (!S_ISREG(status.st_mode)) return absl::InvalidArgumentError(path_ + ": not a regular file");
  if (status.st_size > 0 && get(descriptor_, kHeader.size()) != kHeader)
    return absl::AlreadyExistsError(path_ + ": it holds something other than a recording");

  const auto written =
      std::chrono::seconds(status.st_mtim.tv_sec) + std::chrono::nanoseconds(status.st_mtim.tv_nsec);
  if (status.st_size == 0 || (alone && written < since.time_since_epoch())) {
    GD_RETURN_IF_ERROR(checked(ftruncate(descriptor_, 0) == 0 && put(descriptor_, kHeader, 0)));
  } else if (alone && get(descriptor_, 1, status.st_size - 1) != "\n") {  // as an editor may leave it
    GD_RETURN_IF_ERROR(checked(put(descriptor_, "\n", status.st_size)));
  }
  share();
  return absl::OkStatus();
}

absl::Status RecordFile::append(RecordRow& row) {
  GD_RETURN_IF_ERROR(check_descriptor());
  const std::string text = padded(row);
  errno = ENOSPC;
  GD_RETURN_IF_ERROR(checked(write(descriptor_, text.data(), text.size()) == std::ssize(text)));
  row.offset = lseek(descriptor_, 0, SEEK_CUR) - std::ssize(text);
  return absl::OkStatus();
}

absl::Status RecordFile::update(std::span<const RecordRow* const> rows) {
  GD_RETURN_IF_ERROR(check_descriptor());
  // While O_APPEND is set, pwrite appends too.
  GD_RETURN_IF_ERROR(checked(fcntl(descriptor_, F_SETFL, 0) == 0));
  for (const RecordRow* row : rows) GD_RETURN_IF_ERROR(checked(put(descriptor_, padded(*row), row->offset)));
  return checked(fcntl(descriptor_, F_SETFL, O_APPEND) == 0);
}

absl::Status RecordFile::leave() {
  GD_RETURN_IF_ERROR(check_descriptor());
  flock(descriptor_, LOCK_UN);  // first, so that of two which leave together, one is the last
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0) return absl::OkStatus();
  const std::string text = get(descriptor_, std::max<off_t>(lseek(descriptor_, 0, SEEK_END), 0));
  GD_ASSIGN_OR_RETURN(std::string summed, sum_rows(text, path_));
  // In place, since others may wait for this file's lock. Empty lines keep it whole until it is cut.
  const off_t size = std::ssize(summed);
  summed.resize(std::max(text.size(), summed.size()), '\n');
  return checked(fcntl(descriptor_, F_SETFL, 0) == 0 && put(descriptor_, summed, 0) &&
                 ftruncate(descriptor_, size) == 0);
}

// A program may close descriptors that are not its own, and then get their numbers for its own files.
absl::Status RecordFile::check_descriptor() const {
  struct stat status {};
  if (fstat(descriptor_, &status) == 0 && std::pair(status.st_dev, status.st_ino) == identity_)
    return absl::OkStatus();
  return absl::AbortedError(path_ + ": the program closed it");
}

absl::Status RecordFile::checked(bool succeeded) const {
  return succeeded ? absl::OkStatus() : absl::ErrnoToStatus(errno, path_);
}

}  // namespace gd
