// What a subcommand is. Options are plain data so that only main.cc pays for compiling CLI11.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "store/database.h"

namespace gd {

struct Option {
  std::string name;  // "--budget", or "PROBLEM" for a positional argument
  std::string help;
  // A bool makes it a flag. The value found here is shown as the default.
  std::variant<bool*, int*, double*, std::string*, std::vector<std::string>*> target;
  std::string value_name;  // "FILE"
  std::vector<std::string> choices;
  bool required = false;
};

struct Usage {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  std::vector<std::string>* verbatim = nullptr;  // takes the words after `--`, which are then not parsed
};

// Says so if it, or a later call, has to wait for a lock.
absl::StatusOr<Database> open_database(const std::string& path, Database::Access access);

// The options that every subcommand takes.
struct CommonOptions {
  std::string db;
  bool json = false;

  // Creates no file. A default database that does not exist yet reads as an empty one.
  absl::StatusOr<Database> open_for_reading() const;
  // For a command that is of use without one: a named database that is missing is only a warning.
  absl::StatusOr<Database> open_if_present() const;
  absl::StatusOr<Database> open_for_writing() const;
};

// Results go to standard output, and progress to standard error. main prints a returned error.
class Command {
 public:
  virtual ~Command() = default;
  virtual Usage usage() = 0;
  virtual absl::Status run(const CommonOptions& common) = 0;
};

// An error for which gemmdb exits with 2, not 1.
absl::Status usage_error(std::string_view message);
// Makes a usage error of any failure.
absl::Status as_usage(const absl::Status& status);
bool is_usage_error(const absl::Status& status);

// The milliseconds of an option such as `--budget 5m`, or a usage error.
absl::StatusOr<double> parse_ms(const char* option, const std::string& text);

// An output must not take the place of the database or of an input.
absl::Status refuse_to_overwrite(const std::string& output, std::vector<std::string> inputs,
                                 const CommonOptions& common);

std::unique_ptr<Command> make_devices_command();
std::unique_ptr<Command> make_diff_command();
std::unique_ptr<Command> make_export_command();
std::unique_ptr<Command> make_import_command();
std::unique_ptr<Command> make_merge_command();
std::unique_ptr<Command> make_profile_command();
std::unique_ptr<Command> make_query_command();
std::unique_ptr<Command> make_replay_command();
std::unique_ptr<Command> make_report_command();
std::unique_ptr<Command> make_run_command();
std::unique_ptr<Command> make_summary_command();
std::unique_ptr<Command> make_sweep_command();
std::unique_ptr<Command> make_tune_command();
std::unique_ptr<Command> make_verify_command();
std::unique_ptr<Command> make_workload_command();

}  // namespace gd
