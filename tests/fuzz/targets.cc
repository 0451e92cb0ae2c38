#include "fuzz/targets.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

#include "dispatch/backends.h"
#include "dispatch/choose.h"
#include "dispatch/record_file.h"
#include "formats/import.h"
#include "formats/trace.h"
#include "formats/workload_file.h"
#include "store/csv.h"
#include "store/database.h"
#include "store/file.h"
#include "store/merge.h"
#include "store/winner_table.h"
#include "tune/trial.h"

namespace gd::fuzz {
namespace {

// The path of a file that holds the input, until the next call.
std::string as_file(std::string_view input) {
  static const int file = memfd_create("input", MFD_CLOEXEC);
  require(ftruncate(file, 0) == 0 && pwrite(file, input.data(), input.size(), 0) == std::ssize(input),
          "the input can be saved");
  return "/proc/self/fd/" + std::to_string(file);
}

// Portable, so that an input means the same on every machine.
const Engine& cpu() {
  static const Engine* const engine = open_engine("cpu", {.threads = 2, .isa = "portable"})->release();
  return *engine;
}

void require_one_key(const Problem& problem) {
  const absl::StatusOr<Problem> again = parse_problem(to_string(problem));
  require(again.ok(), "a problem's text reads back: " + to_string(problem));
  require(parse_problem(to_string(*again)).value() == *again, "a problem has one key: " + to_string(problem));
}

// A problem on the first line, and a config after it.
void run_config(std::string_view input) {
  const size_t end = std::min(input.find('\n'), input.size());
  const absl::StatusOr<Problem> problem = parse_problem(input.substr(0, end));
  const absl::StatusOr<Config> config = parse_config(input.substr(end));
  if (problem.ok()) require_one_key(*problem);
  if (config.ok()) require(parse_config(to_string(*config)).value() == *config, "a config's text reads back");
  if (!problem.ok() || !config.ok()) return;

  const Strides strides = dense_strides(*problem);
  if (const auto untuned = cpu().default_config(*problem, strides); untuned.ok())
    require(cpu().check(*problem, strides, *untuned).ok(), "the default can run");
  const auto plan = cpu().plan(*problem, strides, *config);
  if (!plan.ok()) return;
  require(cpu().estimate_ms(*problem, strides, *config) >= 0, "an estimate is a number");
  if (problem->flops() + problem->bytes() > 1e5) return;
  const absl::Status verdict =
      Trial::create(cpu(), *problem, strides).value()->check(**plan, Coverage::kWide);
  require(verdict.ok(), verdict.ToString());
}

void read_rows(std::string_view input) {
  using Rows = std::vector<std::vector<std::string>>;
  const auto parse = [](std::string_view text, Rows& rows) {
    return read_csv(text, "input", [&](const CsvRow& row) {
      rows.push_back(row.cells);
      return absl::OkStatus();
    });
  };
  Rows rows = {{"a", "header"}}, again;
  if (!parse(input, rows).ok()) return;
  std::string text;
  for (const auto& row : rows) text += format_csv_row(row);
  // The separator is found by a vote of the lines, which cells of several lines can sway.
  if (std::ranges::count(text, '\n') > std::ssize(rows) || text.find('\r') != text.npos)
    text.insert(0, "sep=,\n");
  require(parse(text, again).ok() && again == rows, "rows read back");
}

// As if they were this machine's.
void choose_among(std::vector<DeviceWinners> devices) {
  for (DeviceWinners& rows : devices) rows.device = cpu().device();
  const Chooser chooser(cpu(), devices, {});
  for (const DeviceWinners& rows : devices) {
    for (const Winner& row : std::span(rows.winners).first(std::min<size_t>(rows.winners.size(), 3))) {
      absl::StatusOr<Problem> problem = parse_problem(row.problem);
      for (int step = 0; step < 2 && problem.ok() && validate(*problem).ok(); ++step, ++problem->m) {
        const Strides strides = dense_strides(*problem);
        const absl::StatusOr<Choice> choice = chooser.choose(*problem, strides);
        require(!choice.ok() || cpu().check(*problem, strides, choice->config).ok(),
                "what is chosen can run");
      }
    }
  }
}

void read_table(std::string_view input) {
  const auto devices = parse_winner_table(input, "input");
  if (!devices.ok()) return;
  require(parse_winner_table(format_winner_table(*devices), "output").ok(), "a table reads back");
  choose_among(*devices);
}

void read_database(std::string_view input) {
  // SQLite needs a file that has a name.
  static const std::string path = std::string(P_tmpdir) + "/gemmdispatch-fuzz-" + std::to_string(getpid());
  std::ofstream(path, std::ios::binary) << input;
  const absl::StatusOr<Database> database = Database::open(path, Database::Access::kRead, {});
  if (const auto devices = database.ok() ? database->winners() : database.status(); devices.ok()) {
    for (const DeviceWinners& rows : *devices) {
      const auto check = [](const Measurement& run) { require(run.time_ms > 0, "a time is positive"); };
      database->for_each_measurement({rows.device}, check).IgnoreError();
    }
    choose_among(*devices);
    Database merged = Database::in_memory().value();
    merge_databases({&path, 1}, merged).IgnoreError();
  }
  std::remove(path.c_str());
}

// Our CSV, recordings, other libraries' logs, TunableOp's files and traces.
void read_any_workload(std::string_view input) {
  const auto workload = any_workload_file([](const std::string&) {})(as_file(input), "f32");
  if (!workload.ok()) return;
  for (const WorkloadItem& item : std::span(*workload).first(std::min<size_t>(workload->size(), 50))) {
    require_one_key(item.problem);
    require(item.calls >= 0, "calls are counted");
  }
}

// The last process to leave a recording sums its rows.
void sum_recording(std::string_view input) {
  const std::string path = as_file(input);
  const auto file = RecordFile::open(path, /*since=*/{});
  if (file.ok() && (*file)->leave().ok()) return;
  // Opening a recording ends its last line.
  const std::string after = read_file(path, input.size() + 1).value();
  require(after == input || (file.ok() && after == std::string(input) + "\n"),
          "a file that cannot be summed is left as it was");
}

void read_profile(std::string_view input) {
  absl::StatusOr<InputFile> file = InputFile::open(as_file(input));
  const absl::StatusOr<Profile> profile = file.ok() ? read_trace(*file) : file.status();
  if (!profile.ok()) return;
  require(profile->kernels().size() <= profile->launches.size(), "launches are grouped by name");
  for (const GemmRow& row : profile->gemms) {
    if (row.problem) require_one_key(*row.problem);
  }
}

void import_results(std::string_view input) {
  const std::string paths[] = {as_file(input)};
  const auto import = read_results(
      paths, {.device = Device{.name = "Box"}, .problem = make_problem(8, 8, 8, 1, DType::kF32)});
  if (!import.ok() || import->batch.rows().empty()) return;
  Database database = Database::in_memory().value();
  require(database.commit(import->batch).ok(), "what was read can be stored");
  const auto check = [](const Measurement& run) {
    require(run.time_ms > 0 && std::isfinite(run.time_ms), "only a possible time is stored");
  };
  require(database.for_each_measurement({import->batch.devices()[0]}, check).value() == 0,
          "stored runs read back");
}

constexpr Target kTargets[] = {{"c_interface", call_c_interface},
                               {"config", run_config},
                               {"csv", read_rows},
                               {"database", read_database},
                               {"import", import_results},
                               {"recording", sum_recording},
                               {"table", read_table},
                               {"trace", read_profile},
                               {"workload", read_any_workload}};

}  // namespace

std::span<const Target> targets() { return kTargets; }

void require(bool holds, std::string_view promise) {
  if (holds) return;
  std::fprintf(stderr, "broken: %.*s\n", static_cast<int>(promise.size()), promise.data());
  std::abort();
}

}  // namespace gd::fuzz
