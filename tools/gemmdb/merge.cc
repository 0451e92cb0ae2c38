// gemmdb merge: other databases into this one.

#include "store/merge.h"

#include <iostream>
#include <map>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "command.h"
#include "core/status.h"
#include "json.h"
#include "report/text_table.h"
#include "tune/journal.h"
#include "tune/shard.h"

namespace gd {
namespace {

// A shard's job may fail in any way, and must not cost the others' results.
struct Inputs {
  std::vector<std::string> readable;
  std::vector<std::string> faults;     // of the shards that were named
  std::vector<std::string> not_named;  // their fellows
};

absl::StatusOr<Inputs> inspect(const std::vector<std::string>& paths) {
  Inputs inputs;
  std::map<std::pair<std::string, int>, std::set<int>> campaigns;  // by database and count of shards
  for (const std::string& path : paths) {
    const absl::Status status = open_database(path, Database::Access::kRecover).status();
    if (status.ok()) inputs.readable.push_back(path);
    const std::optional<ShardFile> file = parse_shard_path(path);
    if (!file) {
      GD_RETURN_IF_ERROR(status);
      continue;
    }
    const auto [index, count] = file->shard;
    campaigns[{file->database_name, count}].insert(index);
    if (!status.ok()) {
      inputs.faults.push_back(
          absl::StrFormat("shard %d of %d is missing: %s", index, count, status.message()));
    } else if (has_unfinished_campaign(path)) {
      inputs.faults.push_back(absl::StrFormat("shard %d of %d is unfinished: %s", index, count, path));
    }
  }
  for (const auto& [campaign, named] : campaigns) {
    const auto& [database, count] = campaign;
    for (int index = 1; index <= count; ++index) {
      if (!named.contains(index)) inputs.not_named.push_back(shard_path(database, {index, count}));
    }
  }
  return inputs;
}

class MergeCommand : public Command {
 public:
  Usage usage() override {
    return {
        "merge",
        "Add the results of other databases, such as a campaign's shards",
        {{.name = "FILE", .help = "Databases, which are only read", .target = &paths_, .required = true}}};
  }

  absl::Status run(const CommonOptions& common) override {
    GD_ASSIGN_OR_RETURN(const Inputs inputs, inspect(paths_));
    for (const std::string& fault : inputs.faults) std::cerr << printable(fault) << '\n';
    if (inputs.readable.empty()) return absl::NotFoundError("nothing to merge");
    if (!inputs.not_named.empty()) {
      std::cerr << printable("warning: missing shards: " + absl::StrJoin(inputs.not_named, ", ")) << '\n';
    }

    GD_ASSIGN_OR_RETURN(Database database, common.open_for_writing());
    GD_ASSIGN_OR_RETURN(const MergeCounts counts, merge_databases(inputs.readable, database));
    if (counts.unreadable > 0) {
      absl::FPrintF(stderr, "warning: left out %s that this release cannot read\n",
                    count_of(counts.unreadable, "run"));
    }
    if (common.json) {
      print_json({{"files", inputs.readable.size()},
                  {"added", counts.runs.added},
                  {"already_known", counts.runs.known},
                  {"reranked", counts.runs.reranked},
                  {"unreadable", counts.unreadable},
                  {"failed_shards", inputs.faults},
                  {"shards_not_named", inputs.not_named}});
    } else {
      absl::PrintF("Merged %s from %s", count_of(counts.runs.added, "run"),
                   count_of(inputs.readable.size(), "file"));
      if (counts.runs.known > 0) absl::PrintF("; %d already known", counts.runs.known);
      if (counts.runs.reranked > 0)
        absl::PrintF("; %d now ranked by another statistic, as the files differed", counts.runs.reranked);
      absl::PrintF(".\n");
    }
    if (inputs.faults.empty()) return absl::OkStatus();
    return absl::AbortedError(count_of(inputs.faults.size(), "shard") +
                              " did not finish; all that was stored is merged");
  }

 private:
  std::vector<std::string> paths_;
};

}  // namespace

std::unique_ptr<Command> make_merge_command() { return std::make_unique<MergeCommand>(); }

}  // namespace gd
