#include "store/connection.h"

#include <sqlite3.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status.h"

namespace gd {
namespace {

namespace fs = std::filesystem;
using Access = Database::Access;

constexpr char kSchema[] =
#include "schema.inc"
    ;
constexpr int kSchemaVersion = 1;

// From SQLite's file format.
constexpr int kHeaderBytes = 100;
constexpr int kApplicationIdOffset = 68;
constexpr std::string_view kApplicationId = "GEMM";

constexpr std::chrono::milliseconds kNoticeableWait(200);

constexpr char kNotOurs[] = "not a gemmdispatch database";

int open_flags(Access access) {
  if (access == Access::kRead) return SQLITE_OPEN_READONLY;
  // SQLite falls back to reading where it may not write.
  return access == Access::kRecover ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
}

const char* settings(Access access) {
  // The runtime reads each page once, and a cache's fresh memory would only add page faults.
  if (access == Access::kRead) return "PRAGMA cache_size = 16";
  if (access == Access::kRecover) return "PRAGMA query_only = on";
  // Spilling would lock readers out for the whole of a long import, and not just for its commit.
  return "PRAGMA cache_spill = off; PRAGMA cache_size = -32768; PRAGMA ignore_check_constraints = on";
}

int schema_version(SQLite::Database& sqlite) { return sqlite.execAndGet("PRAGMA user_version").getInt(); }

// The file's size. Anything but a regular file is refused, since opening a pipe would block for ever.
absl::StatusOr<uintmax_t> prepare_path(const std::string& path, Access access) {
  std::error_code failure;
  const fs::file_status status = fs::status(path, failure);
  if (access == Access::kWrite && status.type() == fs::file_type::not_found) {
    const fs::path folder = fs::path(".") / fs::path(path).parent_path();
    fs::create_directories(folder, failure);
    if (failure) return absl::ErrnoToStatus(failure.value(), path);
    if (::access(folder.c_str(), W_OK) != 0) return absl::ErrnoToStatus(errno, path);
    return 0;
  }
  if (failure) return absl::ErrnoToStatus(failure.value(), path);
  if (!is_regular_file(status)) return absl::InvalidArgumentError(path + ": not a regular file");
  if (::access(path.c_str(), access == Access::kWrite ? R_OK | W_OK : R_OK) != 0) {
    return absl::ErrnoToStatus(errno, path);
  }
  const uintmax_t size = fs::file_size(path, failure);
  if (failure) return absl::ErrnoToStatus(failure.value(), path);
  return size;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Connection>> Connection::open(const std::string& path, Access access,
                                                             std::chrono::milliseconds patience,
                                                             std::function<void()> on_wait) {
  if (path.empty()) {
    return absl::NotFoundError("no database is named, and HOME is not set: set GEMMDISPATCH_DB");
  }
  auto connection = std::make_unique<Connection>();
  connection->path_ = path;
  connection->patience_ = patience;
  connection->on_wait_ = std::move(on_wait);
  GD_ASSIGN_OR_RETURN(const bool has_tables, connection->open_file(access));
  if (!has_tables) return in_memory();
  return connection;
}

// False if a reader finds the file empty.
absl::StatusOr<bool> Connection::open_file(Access access) {
  GD_ASSIGN_OR_RETURN(const uintmax_t size, prepare_path(path_, access));
  // The dot keeps SQLite from reading a meaning into ":memory:" or "file:name".
  GD_RETURN_IF_ERROR(connect(fs::path(".") / path_, open_flags(access)));
  GD_RETURN_IF_ERROR(check_header(size));
  GD_ASSIGN_OR_RETURN(const bool has_tables, has_schema());
  if (access != Access::kWrite && !has_tables) return false;

  GD_RETURN_IF_ERROR(attempt([&] { sqlite_->exec(settings(access)); }));
  GD_RETURN_IF_ERROR(has_tables ? check_columns() : create_schema());
  writes_file_ = access == Access::kWrite;
  return true;
}

// A campaign lasts for hours, in which its file may be replaced by a copy, or deleted.
absl::Status Connection::follow_path() {
  int moved = 0;
  if (writes_file_) sqlite3_file_control(sqlite_->getHandle(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  if (moved == 0) return absl::OkStatus();
  std::unique_ptr<SQLite::Database> former = std::move(sqlite_);
  writes_file_ = false;
  absl::Status status = open_file(Access::kWrite).status();
  if (!status.ok()) sqlite_ = std::move(former);  // so that the next call tries again
  writes_file_ = true;
  return status;
}

absl::StatusOr<std::unique_ptr<Connection>> Connection::in_memory() {
  auto connection = std::make_unique<Connection>();
  connection->path_ = ":memory:";
  GD_RETURN_IF_ERROR(connection->connect(connection->path_, SQLITE_OPEN_READWRITE));
  GD_RETURN_IF_ERROR(connection->create_schema());
  return connection;
}

absl::Status Connection::read(const Work& work) {
  GD_RETURN_IF_ERROR(follow_path());
  return attempt([&] {
    SQLite::Transaction transaction(*sqlite_);
    work(*sqlite_);
    transaction.commit();
  });
}

absl::Status Connection::write(const Work& work) {
  GD_RETURN_IF_ERROR(follow_path());
  return attempt([&] {
    SQLite::Transaction transaction(*sqlite_, SQLite::TransactionBehavior::IMMEDIATE);
    work(*sqlite_);
    transaction.commit();
  });
}

absl::Status Connection::connect(const std::string& file, int flags) {
  return attempt([&] {
    sqlite_ = std::make_unique<SQLite::Database>(file, flags | SQLITE_OPEN_NOMUTEX);
    sqlite3* handle = sqlite_->getHandle();
    const auto on_busy = [](void* self, int tries) -> int {
      return static_cast<Connection*>(self)->wait_for_lock(tries);
    };
    sqlite_->check(sqlite3_busy_handler(handle, on_busy, this));
    // A file from a stranger is data: nothing in its schema may run.
    for (const int feature :
         {SQLITE_DBCONFIG_ENABLE_TRIGGER, SQLITE_DBCONFIG_ENABLE_VIEW, SQLITE_DBCONFIG_TRUSTED_SCHEMA}) {
      sqlite_->check(sqlite3_db_config(handle, feature, 0, nullptr));
    }
    sqlite_->check(sqlite3_db_config(handle, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr));
    sqlite_->check(sqlite3_drop_modules(handle, nullptr));
  });
}

// False gives up.
bool Connection::wait_for_lock(int earlier_tries) {
  const auto now = std::chrono::steady_clock::now();
  if (earlier_tries == 0) {
    waiting_since_ = now;
    told_of_wait_ = false;
  }
  if (now - waiting_since_ >= patience_) return false;
  if (on_wait_ && now - waiting_since_ >= kNoticeableWait && !std::exchange(told_of_wait_, true)) on_wait_();
  std::this_thread::sleep_for(std::chrono::milliseconds(std::min(1 + earlier_tries, 25)));
  return true;
}

// Comes before any SQL, which would replay another program's journal or write-ahead log. It reads through
// SQLite's descriptor because closing one of our own would drop every lock that this process has on the file.
absl::Status Connection::check_header(uintmax_t file_size) {
  if (file_size == 0) return absl::OkStatus();
  sqlite3_file* file = nullptr;
  std::array<char, kHeaderBytes> header{};
  sqlite3_file_control(sqlite_->getHandle(), "main", SQLITE_FCNTL_FILE_POINTER, &file);
  if (file->pMethods->xRead(file, header.data(), kHeaderBytes, 0) != SQLITE_OK ||
      std::string_view(&header[kApplicationIdOffset], kApplicationId.size()) != kApplicationId) {
    return error(absl::StatusCode::kInvalidArgument, kNotOurs);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Connection::has_schema() {
  int version = 0;
  bool empty = false;
  GD_RETURN_IF_ERROR(read([&](SQLite::Database& sqlite) {
    version = schema_version(sqlite);
    empty = version == 0 && sqlite.execAndGet("PRAGMA page_count").getInt() == 0;
  }));
  if (version > kSchemaVersion) {
    return error(absl::StatusCode::kFailedPrecondition,
                 absl::StrCat("written by a newer gemmdispatch (format ", version, "; release ", GD_RELEASE,
                              " reads format ", kSchemaVersion, ")"));
  }
  if (version != kSchemaVersion && !empty) return error(absl::StatusCode::kInvalidArgument, kNotOurs);
  return !empty;
}

absl::Status Connection::create_schema() {
  return write([](SQLite::Database& sqlite) {
    // Another process may have got the lock first.
    if (schema_version(sqlite) == 0) sqlite.exec(kSchema);
  });
}

// No setting turns off a generated column, whose expression could take any time and memory for each row.
absl::Status Connection::check_columns() {
  bool generated = false;
  GD_RETURN_IF_ERROR(read([&](SQLite::Database& sqlite) {
    for (const char* table : {"devices", "winners", "measurements", "launches", "failures"}) {
      SQLite::Statement columns(sqlite, absl::StrCat("PRAGMA table_xinfo(", table, ")"));
      while (columns.executeStep()) generated |= columns.getColumn("hidden").getInt() != 0;
    }
  }));
  if (!generated) return absl::OkStatus();
  return error(absl::StatusCode::kDataLoss, "a table has been given a generated column, which is not run");
}

absl::Status Connection::attempt(const std::function<void()>& work) {
  try {
    work();
    return absl::OkStatus();
  } catch (const SQLite::Exception& failure) {
    if (failure.getExtendedErrorCode() == SQLITE_READONLY_ROLLBACK) {
      return error(absl::StatusCode::kUnavailable,
                   "a writer was interrupted; any gemmdb command that may write to the file will repair it");
    }
    if (failure.getExtendedErrorCode() == SQLITE_READONLY_DIRECTORY) {
      return error(absl::StatusCode::kPermissionDenied,
                   "its folder, where the journal goes, is not writable");
    }
    if (failure.getExtendedErrorCode() == SQLITE_READONLY_DBMOVED) {
      return error(absl::StatusCode::kUnavailable, "it was replaced or deleted during a commit");
    }
    switch (failure.getErrorCode()) {
      case SQLITE_BUSY:
        return error(absl::StatusCode::kUnavailable, "locked by another process");
      case SQLITE_FULL:
        return error(absl::StatusCode::kResourceExhausted, "the disk is full");
      case SQLITE_CORRUPT:
      case SQLITE_NOTADB:
      case SQLITE_ERROR:  // our SQL is fixed, so the tables have been altered
        return error(absl::StatusCode::kDataLoss, absl::StrCat("damaged (", failure.what(), ")"));
      default:
        return error(absl::StatusCode::kUnknown, failure.what());
    }
  }
}

absl::Status Connection::error(absl::StatusCode code, const std::string& cause) const {
  return {code, absl::StrCat(path_, ": ", cause)};
}

}  // namespace gd
