// The SQLite file of measurements and winners. db/schema.sql describes its tables.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/measurement.h"
#include "store/batch.h"
#include "store/winner.h"

namespace gd {

class Connection;

// What a commit did with each measurement of a batch.
struct CommitCounts {
  int64_t added = 0;
  int64_t known = 0;     // already stored, and left as it was
  int64_t reranked = 0;  // already stored, and now ranked by another statistic
  int64_t unlike = 0;    // earlier imports that now compete with these, though ranked by another statistic
};

struct MeasurementFilter {
  Device device;
  std::optional<Problem> problem;
};

struct StoredDevice {
  Device device;
  int64_t problems = 0;  // that have a winner
  int64_t measurements = 0;
};

// A statistic by which some of another tuner's runs on a device are ranked.
struct Ranking {
  Device device;
  std::string source;
  std::string statistic;
};

// Every error names the file and the cause. The codes that callers tell apart:
//   NotFound     there is no such file
//   Unavailable  a writer holds the file, or died and left a journal that this reader may not roll back
// A Database holds no lock between calls, and writes to whatever file has its path by then. It is for one
// thread at a time.
class Database {
 public:
  enum class Access : uint8_t {
    kRead,     // never changes or creates a file
    kRecover,  // as kRead, but rolls back what a killed writer left, if permissions allow
    kWrite,    // creates the file and its folder if they are missing
  };

  // Refuses, untouched, anything but a regular file that is empty or ours and of a known version.
  // `patience` is how long each call waits for another process's lock, and `on_wait` hears of each wait
  // that a person would notice.
  static absl::StatusOr<Database> open(const std::string& path, Access access,
                                       std::chrono::milliseconds patience = std::chrono::minutes(1),
                                       std::function<void()> on_wait = {});
  // A database with no rows and no file.
  static absl::StatusOr<Database> in_memory();

  Database(Database&&) noexcept;
  Database& operator=(Database&&) noexcept;
  ~Database();

  // ---- Reading

  // Sorted by back end and name. The time taken does not depend on the number of measurements.
  absl::StatusOr<std::vector<DeviceWinners>> winners(const DeviceFilter& wanted = {}) const;
  absl::StatusOr<std::vector<StoredDevice>> devices() const;
  // Visits them problem by problem. Rows that this release cannot parse are counted in the result.
  absl::StatusOr<int64_t> for_each_measurement(const MeasurementFilter& filter,
                                               const std::function<void(Measurement)>& visit) const;
  absl::StatusOr<std::vector<Failure>> failures(const Device& device, const Problem& problem) const;
  absl::Status for_each_failure(const std::function<void(const Device&, const Failure&)>& visit) const;
  absl::StatusOr<std::vector<Ranking>> import_rankings() const;

  // ---- Writing. Each call lands whole or not at all.

  // Among another tuner's runs the least time wins. Among ours, the last that was `chosen`.
  absl::StatusOr<CommitCounts> commit(const MeasurementBatch& batch);
  // Stores one problem's search, and makes measurements[winner] the winner in place of any earlier one,
  // even a faster: to keep that in the running, time it again. Sets `chosen` and `measured_at`, and
  // forgets the earlier failures of these configs.
  absl::Status commit_tuning(std::vector<Measurement> measurements, size_t winner, double default_ms);
  // Each replaces any earlier failure of its problem and config.
  absl::Status commit_failures(const Device& device, const std::vector<Failure>& failures);
  absl::Status forget_failures(const Device& device, const Problem& problem);

 private:
  explicit Database(std::unique_ptr<Connection> connection);

  std::unique_ptr<Connection> connection_;
};

}  // namespace gd
