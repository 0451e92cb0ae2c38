// gemmdb report: the database, and a profile, as one HTML page.

#include <iostream>
#include <map>

#include "command.h"
#include "core/status.h"
#include "device_option.h"
#include "dispatch/backends.h"
#include "profile.h"
#include "report/page.h"
#include "store/file.h"
#include "summary_options.h"

namespace gd {
namespace {

// The version that each strategy has today: this machine's if it has the device, else that of its latest row.
class CurrentVersions {
 public:
  CurrentVersions(const DeviceWinners& stored, const LocalDevices& local) {
    const auto found = std::ranges::find(local.found, stored.device, &LocalDevice::device);
    if (found != local.found.end()) {
      if (auto engine = open_engine(found->id); engine.ok()) engine_ = *std::move(engine);
    }
    for (const Winner& row : stored.winners) {
      if (row.source != kOwnTuner) continue;
      const Winner*& latest = latest_[row.strategy()];
      if (latest == nullptr || row.measured_at > latest->measured_at) latest = &row;
    }
  }

  std::string of(std::string_view strategy) const {
    return engine_ ? engine_->version(strategy) : latest_.at(strategy)->version;
  }

 private:
  std::unique_ptr<Engine> engine_;
  std::map<std::string_view, const Winner*> latest_;
};

// Rows are arrays, in the order that page.js names their fields: objects would triple the page's size.
Json campaign_json(const CampaignSummary& campaign, const DeviceWinners& stored,
                   const CurrentVersions& versions) {
  Json problems = Json::array(), stale = Json::array(), votes = Json::array();
  for (const Winner& row : stored.winners) {
    if (row.source != campaign.source || row.threads != campaign.threads) continue;
    const absl::StatusOr<Problem> p = parse_problem(row.problem);
    if (!p.ok()) continue;
    problems.push_back({row.problem, p->m, p->n, p->k, p->batch, to_string(p->a_type), p->bytes(),
                        row.time_ms, row.default_ms, row.config});
    if (row.source != kOwnTuner) continue;
    if (const std::string current = versions.of(row.strategy()); current != row.version)
      stale.push_back({row.problem, row.config, row.version, current});
  }
  for (const StrategySummary& strategy : campaign.strategies) {
    for (const auto& [config, count] : strategy.votes)
      votes.push_back(Json::array({to_string(*config), count}));
  }
  return {{"device", describe(campaign.device)},
          {"tuner", campaign.source},
          {"threads", campaign.threads},
          {"runs", campaign.runs},
          {"problems", std::move(problems)},
          {"stale", std::move(stale)},
          {"votes", std::move(votes)}};
}

class ReportCommand : public Command {
 public:
  Usage usage() override {
    std::vector<Option> options = summary_.options();
    options.push_back({"-o,--output", "The page to write", &output_, "FILE"});
    options.push_back({"--profile", "A PyTorch or Paddle trace to show too", &trace_, "TRACE"});
    return {"report", "Write one HTML page of the stored results, which works offline", options};
  }

  absl::Status run(const CommonOptions& common) override {
    GD_RETURN_IF_ERROR(refuse_to_overwrite(output_, {trace_}, common));
    GD_ASSIGN_OR_RETURN(const Database database,
                        trace_.empty() ? common.open_for_reading() : common.open_if_present());
    GD_ASSIGN_OR_RETURN(const DeviceFilter wanted, device_filter(summary_.device, database));
    GD_ASSIGN_OR_RETURN(const std::vector<DeviceWinners> devices, database.winners(wanted));
    if (devices.empty() && trace_.empty())
      return absl::NotFoundError("nothing to report: tune or import first, or give --profile");

    Json data = {
        {"release", GD_RELEASE}, {"tolerance_ms", summary_.tolerance_ms}, {"campaigns", Json::array()}};
    if (!devices.empty()) {
      GD_ASSIGN_OR_RETURN(const Summary summary, summary_.summarize(common));
      const LocalDevices local = local_devices();
      for (const DeviceWinners& stored : devices) {
        const CurrentVersions versions(stored, local);
        for (const CampaignSummary& campaign : summary.campaigns) {
          if (campaign.device == stored.device)
            data["campaigns"].push_back(campaign_json(campaign, stored, versions));
        }
      }
    }
    if (!trace_.empty()) {
      GD_ASSIGN_OR_RETURN(const Profile profile, load_profile(trace_, database, summary_.device));
      data["profile"] = profile_json(profile);
    }

    GD_RETURN_IF_ERROR(
        write_file(output_, report_page(data.dump(-1, ' ', false, Json::error_handler_t::replace))));
    if (common.json) {
      print_json({{"file", output_}, {"devices", devices.size()}});
    } else {
      std::cout << "Wrote " << output_ << ".\n";
    }
    return absl::OkStatus();
  }

 private:
  SummaryOptions summary_;
  std::string output_ = "report.html";
  std::string trace_;
};

}  // namespace

std::unique_ptr<Command> make_report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace gd
