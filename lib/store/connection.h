// Opens SQLite files safely and turns SQLiteCpp's exceptions into statuses. Private to lib/store.
#pragma once

#include <SQLiteCpp/SQLiteCpp.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "store/database.h"

namespace gd {

class Connection {
 public:
  using Work = std::function<void(SQLite::Database&)>;

  static absl::StatusOr<std::unique_ptr<Connection>> open(const std::string& path, Database::Access access,
                                                          std::chrono::milliseconds patience,
                                                          std::function<void()> on_wait);
  static absl::StatusOr<std::unique_ptr<Connection>> in_memory();

  // Each runs `work` in one transaction.
  absl::Status read(const Work& work);
  absl::Status write(const Work& work);

 private:
  absl::StatusOr<bool> open_file(Database::Access access);
  absl::Status connect(const std::string& file, int flags);
  bool wait_for_lock(int earlier_tries);
  absl::Status follow_path();
  absl::Status check_header(uintmax_t file_size);
  absl::StatusOr<bool> has_schema();
  absl::Status create_schema();
  absl::Status check_columns();
  absl::Status attempt(const std::function<void()>& work);
  absl::Status error(absl::StatusCode code, const std::string& cause) const;

  std::string path_;  // as the user gave it
  bool writes_file_ = false;
  std::chrono::milliseconds patience_{};
  std::function<void()> on_wait_;
  std::chrono::steady_clock::time_point waiting_since_;
  bool told_of_wait_ = false;
  std::unique_ptr<SQLite::Database> sqlite_;
};

}  // namespace gd
