#include "slurm.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "json.h"
#include "report/text_table.h"
#include "store/file.h"
#include "store/location.h"
#include "tune/shard.h"

namespace gd {
namespace {

namespace fs = std::filesystem;

constexpr int kDefaultShards = 4;
// A link to the database. The shards are given this name for it, so their files stay in the folder.
constexpr char kDatabaseLink[] = "gemm.db";

// One word for bash, on one line, so that it can pass for neither a command nor a directive to sbatch.
std::string quote(const std::string& word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("-_./=,:").find(c) != std::string_view::npos;
  };
  return !word.empty() && std::ranges::all_of(word, is_plain) ? word : "$'" + absl::CEscape(word) + "'";
}

// The options that differ from their defaults, but for Slurm's own, as arguments again.
std::vector<std::string> given_options(const Usage& tune) {
  const std::unique_ptr<Command> fresh = make_tune_command();
  const Usage defaults = fresh->usage();
  SlurmOptions slurm;
  const std::vector<Option> own = slurm.options();
  std::vector<std::string> arguments;
  for (size_t i = 0; i < tune.options.size(); ++i) {
    const std::string& name = tune.options[i].name;
    if (!name.starts_with("--") || std::ranges::count(own, name, &Option::name) > 0) continue;
    const auto add = [&]<class T>(T* value) {
      if (*value == *std::get<T*>(defaults.options[i].target)) return;
      if constexpr (std::is_same_v<T, bool>) {
        arguments.push_back(name);
      } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
        for (const std::string& each : *value) arguments.insert(arguments.end(), {name, each});
      } else {
        arguments.insert(arguments.end(), {name, absl::StrCat(*value)});
      }
    };
    std::visit(add, tune.options[i].target);
  }
  return arguments;
}

// A campaign's scripts, workload, shards and logs. It lies beside the database, which the nodes can reach.
struct JobFolder {
  fs::path database;
  fs::path path;
  int shards = 0;

  absl::Status create() {
    for (int number = 1;; ++number) {
      path = fs::path(database).replace_extension(absl::StrCat(".slurm-", number));
      std::error_code failure;
      if (fs::create_directory(path, failure)) break;
      if (failure && failure != std::errc::file_exists)
        return absl::ErrnoToStatus(failure.value(), path.native());
    }
    fs::create_symlink(database, path / kDatabaseLink);
    return absl::OkStatus();
  }

  absl::Status write_scripts(const Workload& workload, const std::vector<std::string>& tune_options) const {
    const std::string gemmdb = quote(fs::read_symlink("/proc/self/exe"));
    // The options may name files by their paths from here.
    std::string tune =
        absl::StrFormat(R"(#!/usr/bin/env bash
#SBATCH --job-name=gemmdb-tune --nodes=1 --ntasks=1 --exclusive --requeue --open-mode=append
cd %s || exit
exec %s tune --db %s --shard "$SLURM_ARRAY_TASK_ID/%d")",
                        quote(fs::current_path()), gemmdb, quote(path / kDatabaseLink), shards);
    if (!workload.empty()) {  // else --stale finds the problems, on the nodes' own device
      GD_RETURN_IF_ERROR(write_file(path / "workload.csv", format_workload(workload)));
      absl::StrAppend(&tune, " ", quote(path / "workload.csv"));
    }
    for (const std::string& option : tune_options) absl::StrAppend(&tune, " ", quote(option));

    std::string merge = absl::StrFormat(R"(#!/usr/bin/env bash
#SBATCH --job-name=gemmdb-merge --nodes=1 --ntasks=1 --requeue --open-mode=append
cd %s || exit
exec %s merge --db %s)",
                                        quote(path), gemmdb, quote(database));
    for (int index = 1; index <= shards; ++index)
      absl::StrAppend(&merge, " \\\n  ", shard_path(kDatabaseLink, {index, shards}));

    GD_RETURN_IF_ERROR(write_file(path / "tune.sh", tune + '\n'));
    return write_file(path / "merge.sh", merge + '\n');
  }
};

// Its standard error stays ours, since that is where it says what it refuses.
absl::StatusOr<std::string> output_of(std::vector<std::string> command) {
  std::vector<char*> argv(command.size() + 1);
  std::ranges::transform(command, argv.begin(), [](std::string& word) { return word.data(); });
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "pipe");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  absl::StatusOr<std::string> output = read_file(absl::StrCat("/dev/fd/", ends[0]), 1 << 20);
  close(ends[0]);
  if (failure != 0) return absl::ErrnoToStatus(failure, "cannot run " + command[0]);
  waitpid(child, nullptr, 0);
  return output;
}

// In sbatch's file names a backslash turns the patterns off, and otherwise % begins one.
std::string log_option(const JobFolder& folder, const char* pattern) {
  const std::string& path = folder.path.native();
  const std::string special = path.find('\\') != std::string::npos ? "\\" : "%";
  return absl::StrCat("--output=", absl::StrReplaceAll(path, {{special, special + special}}), "/", pattern);
}

// Gives the job's id. `essential` comes after the user's options, so that none of them can undo it.
absl::StatusOr<std::string> submit(const SlurmOptions& slurm, const JobFolder& folder, const char* script,
                                   const char* log, const std::string& essential) {
  std::vector<std::string> command =
      absl::StrSplit(slurm.sbatch, absl::ByAnyChar(" \t\n"), absl::SkipEmpty());
  command.insert(command.begin(), {"sbatch", log_option(folder, log)});
  command.insert(command.end(), {"--parsable", essential, folder.path / script});
  GD_ASSIGN_OR_RETURN(const std::string output, output_of(std::move(command)));
  // A site's wrapper may print more. The id may be followed by `;cluster`.
  for (const absl::string_view line : absl::StrSplit(output, '\n')) {
    std::string id(line.substr(0, line.find(';')));
    if (!id.empty() && std::ranges::all_of(id, absl::ascii_isdigit)) return id;
  }
  return absl::AbortedError(absl::StrCat("sbatch did not submit ", script));
}

}  // namespace

std::vector<Option> SlurmOptions::options() {
  return {
      {"--slurm",
       "Submit the campaign to Slurm as shards, each with a node to itself, and a merge after them", &wanted},
      {"--shards", "With --slurm, how many; else 4", &shards, "N"},
      {"--sbatch", "With --slurm, options for sbatch, such as '--partition=gpu --time=30'", &sbatch,
       "OPTIONS"}};
}

absl::Status SlurmOptions::check() const {
  if (!wanted && (shards != 0 || !sbatch.empty()))
    return usage_error("--shards and --sbatch are for --slurm");
  if (shards < 0 || shards > kMaxShards)
    return usage_error(absl::StrCat("--shards must be from 1 to ", kMaxShards));
  return absl::OkStatus();
}

absl::Status submit_campaign(const SlurmOptions& slurm, const Workload& workload, const Usage& tune,
                             const CommonOptions& common) {
  const std::vector<std::string> tune_options = given_options(tune);
  if (std::ranges::count(tune_options, "--shard") > 0)
    return usage_error("--slurm makes its own shards: give --shards N, not --shard");
  // Now, so that a database that cannot be written costs no hours of a cluster.
  GD_RETURN_IF_ERROR(common.open_for_writing().status());
  JobFolder folder{.database = fs::absolute(locate_database(common.db).path),
                   .shards = slurm.shards > 0 ? slurm.shards : kDefaultShards};
  if (!workload.empty()) folder.shards = std::min<int64_t>(folder.shards, std::ssize(workload));
  GD_RETURN_IF_ERROR(folder.create());
  GD_RETURN_IF_ERROR(folder.write_scripts(workload, tune_options));

  const absl::StatusOr<std::string> array =
      submit(slurm, folder, "tune.sh", "shard-%a.log", absl::StrCat("--array=1-", folder.shards));
  if (!array.ok()) {
    fs::remove_all(folder.path);
    return array.status();
  }
  // After a failed shard, a job that waits for success would wait for ever.
  const absl::StatusOr<std::string> merge =
      submit(slurm, folder, "merge.sh", "merge.log", "--dependency=afterany:" + *array);
  if (!merge.ok()) {
    return absl::AbortedError(absl::StrFormat("%s; when job %s has ended, run: bash %s",
                                              merge.status().message(), *array,
                                              quote(folder.path / "merge.sh")));
  }

  if (common.json) {
    print_json({{"shards", folder.shards},
                {"array_job", *array},
                {"merge_job", *merge},
                {"folder", folder.path.native()}});
  } else {
    absl::PrintF("Submitted %s as job %s. Job %s then merges them into %s.\nScripts and logs are in %s.\n",
                 count_of(folder.shards, "shard"), *array, *merge, printable(folder.database.native()),
                 printable(folder.path.native()));
  }
  return absl::OkStatus();
}

}  // namespace gd
