#include "formats/import.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/status.h"
#include "formats/format.h"
#include "formats/input_file.h"
#include "report/text_table.h"
#include "store/file.h"
#include "store/samples.h"

namespace gd {
namespace {

namespace fs = std::filesystem;

// One of ARM's files takes 1 KB, and 20 more bytes for each iteration.
constexpr size_t kMaxFileBytes = 16 << 20;
// Kernel Tuner's cache of a million configs.
constexpr size_t kMaxLargeFileBytes = 1 << 30;

// A run takes about 500 bytes until it is committed.
constexpr size_t kMaxRuns = 10'000'000;
// A file's further faults are only counted.
constexpr int64_t kMaxNamedFaults = 1000;

// How many files the disk is asked for ahead of the one in hand. Small files, one at a time, leave it idle.
constexpr size_t kReadAhead = 64;

void prefetch(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return;  // reading it will say why
  posix_fadvise(file, 0, 64 << 10, POSIX_FADV_WILLNEED);
  close(file);
}

// Of a device that is neither here nor stored, the user gives only the name.
bool is_named(const Device& device, const Device& given) {
  return device == given || (given.family.empty() && absl::EqualsIgnoreCase(device.name, given.name));
}

class Importer {
 public:
  explicit Importer(ImportOptions options) : options_(std::move(options)) {
    for (const auto make :
         {make_arm_format, make_clblast_format, make_kernel_tuner_format, make_tunableop_format,
          make_winners_format, make_nsight_format, make_onnx2code_format, make_xgemm_table_format})
      formats_.push_back(make());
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
    absl::StatusOr<std::string> bytes = read_file(path, kMaxFileBytes);
    if (absl::IsOutOfRange(bytes.status()) && may_be_large(path)) {
      expected = true;
      bytes = read_file(path, kMaxLargeFileBytes);
    }
    if (!bytes.ok()) {
      if (expected && !absl::IsOutOfRange(bytes.status())) return bytes.status();
      pass_over(path, expected, std::string(absl::StripPrefix(bytes.status().message(), path + ": ")));
      return absl::OkStatus();
    }

    const std::string_view content = without_byte_order_mark(*bytes);
    Format* format = recogniser(content);
    if (format == nullptr) format = claimant(path);
    if (content.empty()) {
      pass_over(path, expected, "the file is empty: the run may have crashed");
    } else if (format == nullptr) {
      pass_over(path, expected, "not a result file of a known tuner");
    } else if (const absl::Status status = add_runs(*format, path, content); !status.ok()) {
      result_.skipped.push_back({path, std::string(status.message())});
    }
    if (!too_many_runs()) return absl::OkStatus();
    return absl::OutOfRangeError(
        absl::StrCat("more than ", kMaxRuns, " runs at ", path, ": import them in parts"));
  }

  bool too_many_runs() const { return result_.batch.rows().size() > kMaxRuns; }

  absl::Status add_runs(Format& format, const std::string& path, std::string_view content) {
    const size_t rows = result_.batch.rows().size();
    absl::Status refusal;  // of the first run that was refused
    int64_t refused = 0;
    const auto add = [&](Measurement run) {
      if (too_many_runs()) return;
      const absl::Status status = add_run(std::move(run));
      refusal.Update(status);
      refused += !status.ok();
    };
    const auto report = [&](std::string reason) {
      result_.skipped_parts.push_back({path, std::move(reason)});
    };
    int64_t faults = 0;
    const auto skip = [&](std::string reason) {
      if (++faults <= kMaxNamedFaults) report(std::move(reason));
    };
    GD_RETURN_IF_ERROR(format.read({content, options_.problem, add, skip}));
    if (faults > kMaxNamedFaults) report(absl::StrCat("and ", faults - kMaxNamedFaults, " more"));
    if (result_.batch.rows().size() == rows)
      return refused > 0 ? refusal : absl::InvalidArgumentError("it holds no usable run");
    if (refused > 0) report(absl::StrCat(count_of(refused, "run"), ": ", refusal.message()));
    return absl::OkStatus();
  }

  absl::Status add_run(Measurement run) {
    if (options_.device && run.source == kOwnTuner) {
      // On another device it would pass for a measurement of that one, and run untested.
      if (!is_named(run.device, *options_.device))
        return absl::InvalidArgumentError("tuned on another device than --device, such as " +
                                          run.device.name);
    } else if (options_.device) {
      // One name is one device, even where the files' tuners have different back ends.
      if (options_.device->backend.empty()) options_.device->backend = run.device.backend;
      run.device = *options_.device;
    }
    if (run.device.name.empty()) return absl::InvalidArgumentError("it names no device: give --device");
    run.statistic = options_.statistic;
    run.time_ms = run_time_ms(run.phases, run.statistic);
    return result_.batch.add(run);
  }

  Format* recogniser(std::string_view content) const {
    content.remove_prefix(std::min(content.find_first_not_of(" \t\r\n"), content.size()));
    const auto found =
        std::ranges::find_if(formats_, [&](const auto& format) { return format->recognises(content); });
    return found == formats_.end() ? nullptr : found->get();
  }

  bool may_be_large(const std::string& path) const {
    const absl::StatusOr<InputFile> file = InputFile::open(path);
    const Format* format = file.ok() ? recogniser(file->piece()) : nullptr;
    return format != nullptr && format->has_large_files();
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

  ImportOptions options_;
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
