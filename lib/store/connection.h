// Opens SQLite files safely and turns SQLiteCpp's exceptions into statuses. Private to lib/store.
#pragma once

#include <SQLiteCpp/SQLiteCpp.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "store/database.h"

namespace gd {

class Connection {
 public:
  using Work = std::function<void(SQLite::Database&)>;

  static absl::StatusOr<std::unique_ptr<Connection>> open(const std::string& path, Database::Access access,
                                                          std::chrono::milliseconds patience);
  static absl::StatusOr<std::unique_ptr<Connection>> in_memory();

  // Each runs `work` in one transaction.
  absl::Status read(const Work& work);
  absl::Status write(const Work& work);

 private:
  absl::Status connect(const std::string& file, int flags, std::chrono::milliseconds patience);
  absl::Status check_header(uintmax_t file_size);
  absl::StatusOr<bool> has_schema();
  absl::Status create_schema();
  absl::Status attempt(const std::function<void()>& work);
  absl::Status error(absl::StatusCode code, const std::string& cause) const;

  std::string path_;  // as the user gave it
  std::optional<SQLite::Database> sqlite_;
};

}  // namespace gd
