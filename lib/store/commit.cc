// The methods of Database that write, and the election of winners.
#include <algorithm>
#include <set>
#include <string_view>
#include <tuple>

#include "core/status.h"
#include "store/connection.h"
#include "store/database.h"
#include "store/statement.h"

namespace gd {
namespace {

using Row = MeasurementBatch::Row;

// The statements of one commit.
class Writer {
 public:
  explicit Writer(SQLite::Database& sqlite) : sqlite_(sqlite) {}

  int64_t add_device(const Device& device) {
    if (const std::optional<int64_t> id = find_device(sqlite_, device)) return *id;
    SQLite::Statement insert(sqlite_,
                             "INSERT INTO devices (backend, name, family, features) VALUES (?, ?, ?, ?)");
    rebind(insert, device.backend, device.name, device.family, device.features).exec();
    return sqlite_.getLastInsertRowid();
  }

  void add(int64_t device, const Row& row) {
    if (row.source != kOwnTuner) imports_.emplace(device, row.source, row.statistic);
    if (insert(device, row)) {
      ++counts_.added;
    } else if (rebind(rerank_, device, row.problem, row.fingerprint, row.statistic, row.time_ms).exec() > 0) {
      ++counts_.reranked;
    } else {
      ++counts_.known;
      return;
    }
    contests_.emplace(device, row.problem, row.threads, row.source);
  }

  CommitCounts finish() {
    // The fingerprint breaks ties, so that the winner does not depend on the order of arrival.
    SQLite::Statement elect(sqlite_, R"(
        INSERT OR REPLACE INTO winners (device, problem, threads, source, config, version, time_ms,
                                        default_ms, cold, measured_at, measurement)
        SELECT device, problem, threads, source, config, version, time_ms, default_ms, cold, measured_at, id
        FROM measurements
        WHERE (device, problem, threads, source) = (?, ?, ?, ?) AND (chosen OR source != ?)
        ORDER BY chosen * measured_at DESC, time_ms, fingerprint LIMIT 1)");
    for (const auto& [device, problem, threads, source] : contests_) {
      rebind(elect, device, std::string(problem), threads, std::string(source), kOwnTuner).exec();
    }

    SQLite::Statement count_unlike(
        sqlite_, "SELECT count(*) FROM measurements WHERE device = ? AND source = ? AND statistic != ?");
    for (const auto& [device, source, statistic] : imports_) {
      int64_t rows = 0;
      next_row(rebind(count_unlike, device, std::string(source), std::string(statistic)), rows);
      counts_.unlike += rows;
    }
    return counts_;
  }

 private:
  bool insert(int64_t device, const Row& row) {
    rebind(insert_, device, row.problem, row.fingerprint, row.threads, row.source, row.version, row.config,
           row.time_ms, row.statistic, row.samples, row.cold, row.origin, row.measured_at, row.chosen,
           row.default_ms);
    if (insert_.exec() == 0) return false;
    const int64_t id = sqlite_.getLastInsertRowid();
    int position = 0;
    for (const KernelLaunch& k : row.launches) {
      rebind(insert_launch_, id, position++, k.name, k.grid[0], k.grid[1], k.grid[2], k.block[0], k.block[1],
             k.block[2], k.registers, k.shared_bytes, k.occupancy, k.time_us)
          .exec();
    }
    return true;
  }

  SQLite::Database& sqlite_;
  SQLite::Statement insert_{sqlite_, R"(
      INSERT INTO measurements (device, problem, fingerprint, threads, source, version, config, time_ms,
                                statistic, samples, cold, origin, measured_at, chosen, default_ms)
      VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (device, problem, fingerprint) DO NOTHING)"};
  SQLite::Statement insert_launch_{sqlite_,
                                   "REPLACE INTO launches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"};
  SQLite::Statement rerank_{sqlite_, R"(
      UPDATE measurements SET statistic = ?4, time_ms = ?5
      WHERE (device, problem, fingerprint) = (?1, ?2, ?3) AND statistic != ?4)"};
  // The keys whose winner may have changed.
  std::set<std::tuple<int64_t, std::string_view, int, std::string_view>> contests_;
  std::set<std::tuple<int64_t, std::string_view, std::string_view>> imports_;  // device, source, statistic
  CommitCounts counts_;
};

CommitCounts store(SQLite::Database& sqlite, const MeasurementBatch& batch) {
  Writer writer(sqlite);
  std::vector<int64_t> device_ids;
  for (const Device& device : batch.devices()) device_ids.push_back(writer.add_device(device));
  for (const Row& row : batch.rows()) writer.add(device_ids[row.device], row);
  return writer.finish();
}

}  // namespace

absl::Status Database::commit_failures(const Device& device, const std::vector<Failure>& failures) {
  return connection_->write([&](SQLite::Database& sqlite) {
    const int64_t id = Writer(sqlite).add_device(device);
    SQLite::Statement insert(sqlite, "REPLACE INTO failures VALUES (?, ?, ?, ?, ?)");
    for (const Failure& f : failures) rebind(insert, id, f.problem, f.config, f.reason, f.deadly).exec();
  });
}

absl::Status Database::forget_failures(const Device& device, const Problem& problem) {
  return connection_->write([&](SQLite::Database& sqlite) {
    SQLite::Statement erase(sqlite, "DELETE FROM failures WHERE device = ? AND problem = ?");
    if (const std::optional<int64_t> id = find_device(sqlite, device))
      rebind(erase, *id, to_string(problem)).exec();
  });
}

absl::StatusOr<CommitCounts> Database::commit(const MeasurementBatch& batch) {
  CommitCounts counts;
  GD_RETURN_IF_ERROR(connection_->write([&](SQLite::Database& sqlite) { counts = store(sqlite, batch); }));
  return counts;
}

absl::Status Database::commit_tuning(std::vector<Measurement> measurements, size_t winner,
                                     double default_ms) {
  if (winner >= measurements.size())
    return absl::InvalidArgumentError("the winner is not among the measurements");

  // The last verdict wins, so this one must come after the stored one even if that machine's clock ran ahead.
  int64_t previous = 0;
  GD_RETURN_IF_ERROR(connection_->read([&](SQLite::Database& sqlite) {
    const std::optional<int64_t> device = find_device(sqlite, measurements[winner].device);
    if (!device) return;
    SQLite::Statement select(sqlite, "SELECT max(measured_at) FROM winners WHERE device = ? AND problem = ?");
    next_row(rebind(select, *device, to_string(measurements[winner].problem)), previous);
  }));
  const int64_t now = std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);

  MeasurementBatch batch;
  measurements[winner].default_ms = default_ms;
  for (Measurement& measurement : measurements) {
    measurement.chosen = &measurement == &measurements[winner];
    measurement.measured_at = std::max(now, previous + 1);
    GD_RETURN_IF_ERROR(batch.add(measurement));
  }
  return connection_->write([&](SQLite::Database& sqlite) {
    store(sqlite, batch);
    const int64_t device = find_device(sqlite, measurements[winner].device).value();
    SQLite::Statement clear(sqlite, "DELETE FROM failures WHERE (device, problem, config) = (?, ?, ?)");
    for (const Row& row : batch.rows()) rebind(clear, device, row.problem, row.config).exec();
  });
}

}  // namespace gd
