// gemmdb replay: how well the search does on tables that hold every config's time.

#include "tune/replay.h"

#include <iostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "command.h"
#include "core/status.h"
#include "json.h"
#include "report/text_table.h"
#include "store/file.h"
#include "tune/workload.h"

namespace gd {
namespace {

constexpr int kMaxSeeds = 10000;

class ReplayCommand : public Command {
 public:
  Usage usage() override {
    return {"replay",
            "Run the tuner's search on exhaustive tables, and say how near it comes to their best",
            {{.name = "TABLE",
              .help = "CSV with a column for each parameter and time_ms, as `tune --exhaustive --csv` writes",
              .target = &paths_,
              .required = true},
             {"--evaluations", "After how many configs to look; 5% is of the table", &evaluations_, "LIST"},
             {"--seeds", "How many searches to average", &seeds_, "N"}}};
  }

  absl::Status run(const CommonOptions& common) override {
    if (seeds_ < 1 || seeds_ > kMaxSeeds)
      return usage_error(absl::StrFormat("--seeds must be from 1 to %d", kMaxSeeds));
    Json rows = Json::array();
    TextTable text({"table", ">configs", ">evaluations", ">of the best speed"});
    for (const std::string& path : paths_) {
      GD_ASSIGN_OR_RETURN(const std::string content, read_file(path, kMaxWorkloadBytes));
      GD_ASSIGN_OR_RETURN(const TimeTable table, TimeTable::parse(content, path));
      GD_ASSIGN_OR_RETURN(const std::vector<size_t> counts, evaluations_for(table.size()));
      const std::vector<double> shares = table.replay(counts, seeds_);
      for (size_t i = 0; i < counts.size(); ++i) {
        rows.push_back({{"table", path},
                        {"configs", table.size()},
                        {"evaluations", counts[i]},
                        {"share_of_best", shares[i]}});
        text.add({path, std::to_string(table.size()), std::to_string(counts[i]),
                  absl::StrFormat("%.1f%%", 100 * shares[i])});
      }
    }
    if (common.json) {
      print_json(rows);
    } else {
      std::cout << text.str();
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::vector<size_t>> evaluations_for(size_t configs) const {
    std::vector<size_t> counts;
    for (absl::string_view text : absl::StrSplit(evaluations_, ',')) {
      const bool is_percentage = absl::ConsumeSuffix(&text, "%");
      uint32_t count = 0;
      if (!absl::SimpleAtoi(text, &count) || count == 0)
        return usage_error("--evaluations must list whole numbers or percentages, such as 50,100,5%");
      counts.push_back(std::clamp<size_t>(is_percentage ? configs * count / 100 : count, 1, configs));
    }
    return counts;
  }

  std::vector<std::string> paths_;
  std::string evaluations_ = "50,100,200";
  int seeds_ = 50;
};

}  // namespace

std::unique_ptr<Command> make_replay_command() { return std::make_unique<ReplayCommand>(); }

}  // namespace gd
