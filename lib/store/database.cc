#include "store/database.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "core/status.h"
#include "store/connection.h"
#include "store/samples.h"

namespace gd {
namespace {

using Row = MeasurementBatch::Row;

template <class... Values>
SQLite::Statement& rebind(SQLite::Statement& statement, const Values&... values) {
  statement.reset();
  int index = 0;
  (statement.bind(++index, values), ...);
  return statement;
}

void get(const SQLite::Column& column, std::string& out) { out = column.getString(); }
void get(const SQLite::Column& column, double& out) { out = column.getDouble(); }
void get(const SQLite::Column& column, int64_t& out) { out = column.getInt64(); }
void get(const SQLite::Column& column, int& out) { out = column.getInt(); }
void get(const SQLite::Column& column, bool& out) { out = column.getInt() != 0; }

// Steps to the next row and copies its columns, in order. False at the end.
template <class... Values>
bool next_row(SQLite::Statement& statement, Values&... values) {
  if (!statement.executeStep()) return false;
  int index = 0;
  (get(statement.getColumn(index++), values), ...);
  return true;
}

std::vector<std::pair<int64_t, Device>> read_devices(SQLite::Database& sqlite) {
  SQLite::Statement select(sqlite,
                           "SELECT id, backend, name, family, features FROM devices ORDER BY 2, 3, 4, 5");
  std::vector<std::pair<int64_t, Device>> devices;
  int64_t id = 0;
  for (Device d; next_row(select, id, d.backend, d.name, d.family, d.features);) devices.emplace_back(id, d);
  return devices;
}

std::optional<int64_t> find_device(SQLite::Database& sqlite, const Device& device) {
  SQLite::Statement select(sqlite,
                           "SELECT id FROM devices WHERE (backend, name, family, features) = (?, ?, ?, ?)");
  rebind(select, device.backend, device.name, device.family, device.features);
  int64_t id = 0;
  return next_row(select, id) ? std::optional(id) : std::nullopt;
}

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

Database::Database(std::unique_ptr<Connection> connection) : connection_(std::move(connection)) {}
Database::Database(Database&&) noexcept = default;
Database& Database::operator=(Database&&) noexcept = default;
Database::~Database() = default;

absl::StatusOr<Database> Database::open(const std::string& path, Access access,
                                        std::chrono::milliseconds patience, std::function<void()> on_wait) {
  GD_ASSIGN_OR_RETURN(auto connection, Connection::open(path, access, patience, std::move(on_wait)));
  return Database(std::move(connection));
}

absl::StatusOr<Database> Database::in_memory() {
  GD_ASSIGN_OR_RETURN(auto connection, Connection::in_memory());
  return Database(std::move(connection));
}

absl::StatusOr<std::vector<DeviceWinners>> Database::winners(const DeviceFilter& wanted) const {
  std::vector<DeviceWinners> result;
  GD_RETURN_IF_ERROR(connection_->read([&](SQLite::Database& sqlite) {
    SQLite::Statement count(sqlite, "SELECT count(*) FROM winners WHERE device = ?");
    SQLite::Statement select(sqlite, R"(
        SELECT problem, threads, source, config, version, time_ms, default_ms, cold, measured_at
        FROM winners WHERE device = ? ORDER BY problem, threads, source)");
    for (const auto& [id, device] : read_devices(sqlite)) {
      if (wanted && !wanted(device)) continue;
      std::vector<Winner>& winners = result.emplace_back(DeviceWinners{device}).winners;
      // Counting costs less than the page faults of a growing vector.
      int64_t rows = 0;
      next_row(rebind(count, id), rows);
      winners.resize(rows);
      rebind(select, id);
      for (Winner& w : winners) {
        next_row(select, w.problem, w.threads, w.source, w.config, w.version, w.time_ms, w.default_ms, w.cold,
                 w.measured_at);
      }
    }
  }));
  return result;
}

absl::StatusOr<std::vector<StoredDevice>> Database::devices() const {
  std::vector<StoredDevice> result;
  GD_RETURN_IF_ERROR(connection_->read([&](SQLite::Database& sqlite) {
    SQLite::Statement count(sqlite, R"(
        SELECT (SELECT count(DISTINCT problem) FROM winners WHERE device = ?1),
               (SELECT count(*) FROM measurements WHERE device = ?1))");
    for (const auto& [id, device] : read_devices(sqlite)) {
      StoredDevice& stored = result.emplace_back(StoredDevice{device});
      next_row(rebind(count, id), stored.problems, stored.measurements);
    }
  }));
  return result;
}

absl::StatusOr<int64_t> Database::for_each_measurement(const MeasurementFilter& filter,
                                                       const std::function<void(Measurement)>& visit) const {
  int64_t unreadable = 0;
  GD_RETURN_IF_ERROR(connection_->read([&](SQLite::Database& sqlite) {
    const std::optional<int64_t> device = find_device(sqlite, filter.device);
    if (!device) return;
    SQLite::Statement select(sqlite, std::string(R"(
        SELECT id, problem, config, samples, threads, source, version, time_ms, statistic, cold, origin,
               measured_at, chosen, default_ms
        FROM measurements WHERE device = ?)") +
                                         (filter.problem ? " AND problem = ?" : "") +
                                         " ORDER BY problem, fingerprint");
    select.bind(1, *device);
    if (filter.problem) select.bind(2, to_string(*filter.problem));
    SQLite::Statement select_launches(sqlite, R"(
        SELECT name, grid_x, grid_y, grid_z, block_x, block_y, block_z, registers, shared_bytes, occupancy, time_us
        FROM launches WHERE measurement = ? ORDER BY position)");

    int64_t id = 0;
    std::string problem_text, config_text, samples_text;
    for (;;) {
      Measurement m{filter.device};
      if (!next_row(select, id, problem_text, config_text, samples_text, m.threads, m.source, m.version,
                    m.time_ms, m.statistic, m.cold, m.origin, m.measured_at, m.chosen, m.default_ms)) {
        break;
      }
      const absl::StatusOr<Problem> problem = parse_problem(problem_text);
      absl::StatusOr<Config> config = parse_config(config_text);
      std::optional<std::vector<Phase>> phases = parse_samples(samples_text);
      if (!problem.ok() || !config.ok() || !phases || !(m.time_ms > 0)) {
        ++unreadable;
        continue;
      }
      m.problem = *problem;
      m.config = *std::move(config);
      m.phases = *std::move(phases);
      rebind(select_launches, id);
      for (KernelLaunch k;
           next_row(select_launches, k.name, k.grid[0], k.grid[1], k.grid[2], k.block[0], k.block[1],
                    k.block[2], k.registers, k.shared_bytes, k.occupancy, k.time_us);) {
        m.launches.push_back(k);
      }
      visit(std::move(m));
    }
  }));
  return unreadable;
}

absl::StatusOr<std::vector<Failure>> Database::failures(const Device& device, const Problem& problem) const {
  std::vector<Failure> result;
  GD_RETURN_IF_ERROR(connection_->read([&](SQLite::Database& sqlite) {
    const std::optional<int64_t> id = find_device(sqlite, device);
    if (!id) return;
    SQLite::Statement select(
        sqlite, "SELECT problem, config, reason, deadly FROM failures WHERE device = ? AND problem = ?");
    rebind(select, *id, to_string(problem));
    for (Failure f; next_row(select, f.problem, f.config, f.reason, f.deadly);) result.push_back(f);
  }));
  return result;
}

absl::Status Database::for_each_failure(
    const std::function<void(const Device&, const Failure&)>& visit) const {
  return connection_->read([&](SQLite::Database& sqlite) {
    SQLite::Statement select(sqlite, "SELECT problem, config, reason, deadly FROM failures WHERE device = ?");
    for (const auto& [id, device] : read_devices(sqlite)) {
      rebind(select, id);
      for (Failure f; next_row(select, f.problem, f.config, f.reason, f.deadly);) visit(device, f);
    }
  });
}

absl::StatusOr<std::vector<Ranking>> Database::import_rankings() const {
  std::vector<Ranking> result;
  GD_RETURN_IF_ERROR(connection_->read([&](SQLite::Database& sqlite) {
    SQLite::Statement select(
        sqlite, "SELECT DISTINCT source, statistic FROM measurements WHERE device = ? AND source != ?");
    for (const auto& [id, device] : read_devices(sqlite)) {
      rebind(select, id, kOwnTuner);
      for (Ranking ranking{device}; next_row(select, ranking.source, ranking.statistic);)
        result.push_back(ranking);
    }
  }));
  return result;
}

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
