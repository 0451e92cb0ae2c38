// Opens a Database and reads it. Its writing is in commit.cc.
#include "store/database.h"

#include <utility>

#include "core/status.h"
#include "store/connection.h"
#include "store/samples.h"
#include "store/statement.h"

namespace gd {
namespace {

std::vector<std::pair<int64_t, Device>> read_devices(SQLite::Database& sqlite) {
  SQLite::Statement select(sqlite,
                           "SELECT id, backend, name, family, features FROM devices ORDER BY 2, 3, 4, 5");
  std::vector<std::pair<int64_t, Device>> devices;
  int64_t id = 0;
  for (Device d; next_row(select, id, d.backend, d.name, d.family, d.features);) devices.emplace_back(id, d);
  return devices;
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

}  // namespace gd
