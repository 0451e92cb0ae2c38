#include "formats/import.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <utility>

#include "absl/strings/strip.h"
#include "core/status.h"
#include "formats/format.h"
#include "store/file.h"
#include "store/samples.h"

namespace gd {
namespace {

namespace fs = std::filesystem;

// One of ARM's files takes 1 KB, and 20 more bytes for each iteration.
constexpr size_t kMaxFileBytes = 16 << 20;

// How many files the disk is asked for ahead of the one in hand. Small files, one at a time, leave it idle.
constexpr size_t kReadAhead = 64;

void prefetch(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return;  // reading it will say why
  posix_fadvise(file, 0, 64 << 10, POSIX_FADV_WILLNEED);
  close(file);
}

class Importer {
 public:
  explicit Importer(const ImportOptions& options) : options_(options) {
    formats_.push_back(make_arm_format());
  }

  absl::Status add_path(const std::string& path) {
    std::error_code failure;
    const fs::file_status status = fs::status(path, failure);
    if (failure) return absl::ErrnoToStatus(failure.value(), path);
    if (is_directory(status)) return add_folder(path);
    if (!is_regular_file(status))
      return absl::InvalidArgumentError(path + ": not a regular file or a folder");
    return add_file(path, /*expected=*/true);
  }

  absl::StatusOr<Import> finish() {
    GD_RETURN_IF_ERROR(read_queued(0));
    std::ranges::sort(result_.skipped, {}, &SkippedFile::path);
    return std::move(result_);
  }

 private:
  absl::Status add_folder(const fs::path& folder) {
    std::error_code failure;
    for (fs::directory_iterator entry(folder, failure), end; !failure && entry != end;
         entry.increment(failure)) {
      const std::string& path = entry->path().native();
      const bool expected = claimant(path) != nullptr;
      std::error_code dangling;
      if (entry->is_symlink(dangling) && entry->is_directory(dangling)) {
        pass_over(path, /*expected=*/true, "a link to a folder is followed only when it is named");
      } else if (entry->is_directory(dangling)) {
        GD_RETURN_IF_ERROR(add_folder(entry->path()));
      } else if (entry->is_regular_file(dangling)) {
        GD_RETURN_IF_ERROR(add_file(path, expected));
      } else {
        pass_over(path, expected, "not a regular file");
      }
    }
    return failure ? absl::ErrnoToStatus(failure.value(), folder.native()) : absl::OkStatus();
  }

  // `expected` says that the user, or the file's name, promised a result.
  absl::Status add_file(const std::string& path, bool expected) {
    prefetch(path);
    queue_.emplace_back(path, expected);
    return read_queued(kReadAhead);
  }

  absl::Status read_queued(size_t leave) {
    for (; queue_.size() > leave; queue_.pop_front())
      GD_RETURN_IF_ERROR(read(queue_.front().first, queue_.front().second));
    return absl::OkStatus();
  }

  absl::Status read(const std::string& path, bool expected) {
    const absl::StatusOr<std::string> bytes = read_file(path, kMaxFileBytes);
    if (!bytes.ok()) {
      if (expected && !absl::IsOutOfRange(bytes.status())) return bytes.status();
      pass_over(path, expected, std::string(absl::StripPrefix(bytes.status().message(), path + ": ")));
      return absl::OkStatus();
    }

    const std::string_view content = without_byte_order_mark(*bytes);
    const auto recognised =
        std::ranges::find_if(formats_, [&](const auto& f) { return f->recognises(content); });
    Format* format = recognised != formats_.end() ? recognised->get() : claimant(path);
    if (content.empty()) {
      pass_over(path, expected, "the file is empty: the run may have crashed");
    } else if (format == nullptr) {
      pass_over(path, expected, "not a result file of a known tuner");
    } else if (const absl::Status status = add_runs(*format, content); !status.ok()) {
      result_.skipped.push_back({path, std::string(status.message())});
    }
    return absl::OkStatus();
  }

  absl::Status add_runs(Format& format, std::string_view content) {
    GD_ASSIGN_OR_RETURN(std::vector<Measurement> runs, format.read(content));
    for (Measurement& run : runs) {
      if (options_.device) {
        std::string backend = std::exchange(run.device, *options_.device).backend;
        if (run.device.backend.empty()) run.device.backend = std::move(backend);
      }
      if (run.device.name.empty()) return absl::InvalidArgumentError("it names no device: give --device");
      run.statistic = options_.statistic;
      for (const Phase& phase : run.phases) run.time_ms += phase_time_ms(phase, run.statistic);
      GD_RETURN_IF_ERROR(result_.batch.add(run));
    }
    return absl::OkStatus();
  }

  Format* claimant(std::string_view path) const {
    const auto found =
        std::ranges::find_if(formats_, [&](const auto& format) { return format->claims_name(path); });
    return found == formats_.end() ? nullptr : found->get();
  }

  void pass_over(const std::string& path, bool expected, std::string reason) {
    if (expected) {
      result_.skipped.push_back({path, std::move(reason)});
    } else {
      ++result_.other_files;
    }
  }

  const ImportOptions& options_;
  std::vector<std::unique_ptr<Format>> formats_;
  std::deque<std::pair<std::string, bool>> queue_;
  Import result_;
};

}  // namespace

absl::StatusOr<Import> read_results(std::span<const std::string> paths, const ImportOptions& options) {
  Importer importer(options);
  for (const std::string& path : paths) GD_RETURN_IF_ERROR(importer.add_path(path));
  return importer.finish();
}

}  // namespace gd
