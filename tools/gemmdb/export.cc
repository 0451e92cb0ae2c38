// gemmdb export: results as ARM's JSON files, or winners as CSV or a database.

#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <limits>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "device_option.h"
#include "formats/arm_config.h"
#include "formats/arm_export.h"
#include "json.h"
#include "report/text_table.h"
#include "store/file.h"
#include "store/merge.h"
#include "store/winner_table.h"
#include "summary_options.h"

namespace gd {
namespace {

namespace fs = std::filesystem;

// The bytes of a database that holds only these winners.
absl::StatusOr<std::string> database_of(const Database& from, std::span<const DeviceWinners> winners) {
  std::string draft = fs::temp_directory_path() / "gemmdb-XXXXXX";
  if (close(mkstemp(draft.data())) != 0) return absl::UnavailableError("cannot create " + draft);
  const absl::Cleanup remove_draft = [&] { unlink(draft.c_str()); };
  GD_ASSIGN_OR_RETURN(Database into, Database::open(draft, Database::Access::kWrite));
  GD_RETURN_IF_ERROR(copy_winners(from, winners, into));
  return read_file(draft, std::numeric_limits<size_t>::max());
}

class ExportCommand : public Command {
 public:
  Usage usage() override {
    std::vector<Option> options = {
        {"PATH", "The folder for arm; the file for db; the file for csv, else standard output", &path_},
        {.name = "--format",
         .help = "arm: the JSON files of ARM's GemmTuner.py; csv: the winners as text; db: a database of the "
                 "winners alone",
         .target = &format_,
         .choices = {"arm", "csv", "db"},
         .required = true},
        {"--force", "Overwrite existing files", &force_},
        {"--all", "For arm: every run, whatever the tolerance", &all_}};
    for (Option& option : summary_.options()) options.push_back(std::move(option));
    return {"export", "Write results as files", std::move(options)};
  }

  absl::Status run(const CommonOptions& common) override {
    return format_ == "arm" ? export_arm(common) : export_winners(common);
  }

 private:
  absl::Status export_arm(const CommonOptions& common) {
    if (path_.empty()) return usage_error("--format arm needs a folder to write to");
    if (all_) summary_.tolerance_ms = std::numeric_limits<double>::infinity();
    GD_ASSIGN_OR_RETURN(Summary summary, summary_.summarize(common));
    std::erase_if(summary.campaigns,
                  [](const CampaignSummary& campaign) { return campaign.source != kArmSource; });
    if (summary.campaigns.empty()) return absl::NotFoundError("no results of ARM's tuner to export");
    if (summary.campaigns.size() > 1) {
      const auto append_name = [](std::string* out, const CampaignSummary& c) {
        *out += "'" + c.device.name + "'";
      };
      return usage_error("ARM's files describe one device: choose with --device among " +
                         absl::StrJoin(summary.campaigns, ", ", append_name));
    }

    std::error_code failure;
    fs::create_directories(path_, failure);
    if (failure) return absl::ErrnoToStatus(failure.value(), path_);
    std::map<std::string, std::string> files;
    for (auto& [name, content] : format_arm_files(summary.campaigns[0]))
      files[fs::path(path_) / name] = std::move(content);
    return write_files(files, common);
  }

  absl::Status export_winners(const CommonOptions& common) const {
    if (all_ || summary_.tolerance_ms != kDefaultToleranceMs)
      return usage_error("--all and --tolerance are for --format arm");
    const bool to_stdout = path_.empty() || path_ == "-";
    if (to_stdout && format_ == "db") return usage_error("--format db needs a file to write to");
    if (to_stdout && common.json) return usage_error("with --json, name a file for the CSV");
    GD_ASSIGN_OR_RETURN(const Database database, common.open_for_reading());
    GD_ASSIGN_OR_RETURN(const DeviceFilter wanted, device_filter(summary_.device, database));
    GD_ASSIGN_OR_RETURN(const std::vector<DeviceWinners> winners, database.winners(wanted));
    if (winners.empty()) return absl::NotFoundError("no winners to export");
    if (format_ == "db") {
      GD_ASSIGN_OR_RETURN(const std::string bytes, database_of(database, winners));
      return write_files({{path_, bytes}}, common);
    }
    if (!to_stdout) return write_files({{path_, format_winner_table(winners)}}, common);
    std::cout << format_winner_table(winners);
    return absl::OkStatus();
  }

  // Writes none if any is in the way.
  absl::Status write_files(const std::map<std::string, std::string>& files,
                           const CommonOptions& common) const {
    for (const auto& [path, content] : files) {
      GD_RETURN_IF_ERROR(refuse_to_overwrite(path, {}, common));
      if (std::error_code absent; !force_ && fs::exists(path, absent))
        return absl::AlreadyExistsError(path + " exists: give --force to overwrite it");
    }
    Json written = Json::array();
    for (const auto& [path, content] : files) {
      GD_RETURN_IF_ERROR(write_file(path, content));
      written.push_back(path);
      if (!common.json) std::cout << printable(path) << '\n';
    }
    if (common.json) print_json({{"files", std::move(written)}});
    return absl::OkStatus();
  }

  std::string path_;
  std::string format_;
  bool force_ = false;
  bool all_ = false;
  SummaryOptions summary_;
};

}  // namespace

std::unique_ptr<Command> make_export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace gd
