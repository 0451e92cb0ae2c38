#include "command.h"

#include <filesystem>
#include <iostream>

#include "absl/strings/cord.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "report/text_table.h"
#include "store/location.h"

namespace gd {
namespace {

constexpr char kUsagePayload[] = "gemmdb/usage";

}  // namespace

absl::StatusOr<Database> open_database(const std::string& path, Database::Access access) {
  return Database::open(path, access, std::chrono::minutes(1), [path] {
    std::cerr << printable(path) + " is locked by another process: waiting for up to a minute\n";
  });
}

absl::StatusOr<Database> CommonOptions::open_for_reading() const {
  const DatabaseLocation location = locate_database(db);
  absl::StatusOr<Database> database = open_database(location.path, Database::Access::kRecover);
  if (!location.named && absl::IsNotFound(database.status())) return Database::in_memory();
  return database;
}

absl::StatusOr<Database> CommonOptions::open_if_present() const {
  absl::StatusOr<Database> database = open_for_reading();
  if (!absl::IsNotFound(database.status())) return database;
  std::cerr << "warning: going on with no stored results: " << database.status().message() << '\n';
  return Database::in_memory();
}

absl::StatusOr<Database> CommonOptions::open_for_writing() const {
  return open_database(locate_database(db).path, Database::Access::kWrite);
}

absl::Status usage_error(std::string_view message) {
  absl::Status status = absl::InvalidArgumentError(std::string(message));
  status.SetPayload(kUsagePayload, absl::Cord());
  return status;
}

absl::Status as_usage(const absl::Status& status) {
  return status.ok() ? status : usage_error(std::string(status.message()));
}

absl::StatusOr<double> parse_ms(const char* option, const std::string& text) {
  // A bare number is of seconds.
  absl::Duration time;
  const bool parsed = absl::ParseDuration(text, &time) || absl::ParseDuration(text + "s", &time);
  if (parsed && time > absl::ZeroDuration() && time < absl::InfiniteDuration())
    return absl::ToDoubleMilliseconds(time);
  return usage_error(
      absl::StrFormat("%s is \"%s\", but must be a time such as 500ms, 10s or 5m", option, text));
}

absl::Status refuse_to_overwrite(const std::string& output, std::vector<std::string> inputs,
                                 const CommonOptions& common) {
  inputs.push_back(locate_database(common.db).path);
  for (const std::string& input : inputs) {
    if (std::error_code absent; std::filesystem::equivalent(output, input, absent))
      return usage_error("the output would overwrite " + input);
  }
  return absl::OkStatus();
}

bool is_usage_error(const absl::Status& status) { return status.GetPayload(kUsagePayload).has_value(); }

}  // namespace gd
