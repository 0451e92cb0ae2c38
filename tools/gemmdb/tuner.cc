#include "tuner.h"

#include <filesystem>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "report/text_table.h"
#include "store/location.h"

namespace gd {

absl::StatusOr<Supervisor> supervise(const DeviceId& id) {
  return id.backend == "cpu" ? Supervisor() : Supervisor::start();
}

std::string written_path(const CommonOptions& common, const std::optional<Shard>& shard) {
  const std::string path = locate_database(common.db).path;
  return shard && !path.empty() ? shard_path(path, *shard) : path;
}

absl::StatusOr<std::unique_ptr<Tuner>> open_tuner(const DeviceId& id, const CommonOptions& common,
                                                  const Supervisor& supervisor, const TunerOptions& options,
                                                  const std::optional<Shard>& shard) {
  GD_ASSIGN_OR_RETURN(auto engine, open_engine(id, {.threads = options.threads, .save_programs = false}));
  GD_ASSIGN_OR_RETURN(Database written, CommonOptions{.db = written_path(common, shard)}.open_for_writing());
  std::vector<Database> databases;
  databases.push_back(std::move(written));
  if (shard) {
    std::error_code ignored;
    const bool present = std::filesystem::exists(locate_database(common.db).path, ignored);
    GD_ASSIGN_OR_RETURN(Database whole, present ? common.open_for_reading() : Database::in_memory());
    databases.push_back(std::move(whole));
  }
  if (!supervisor.casualties().empty()) {
    const Failure failure = failure_of(supervisor.casualties().back());
    std::cerr << printable(absl::StrCat("  ", failure.config, " ", failure.reason, "; going on without it"))
              << '\n';
  }
  return Tuner::create(std::move(engine), std::move(databases), supervisor, options);
}

}  // namespace gd
