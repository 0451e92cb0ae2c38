// gemmdb summary: the best strategies and configs of each campaign.

#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/status.h"
#include "device_option.h"
#include "json.h"
#include "report/text_table.h"
#include "summary_options.h"

namespace gd {
namespace {

void print_text(const CampaignSummary& campaign, double tolerance_ms) {
  std::cout << printable(
                   absl::StrFormat("%s%s: %s of %s, from %s", describe(campaign.device),
                                   campaign.threads > 0 ? ", " + count_of(campaign.threads, "thread") : "",
                                   count_of(campaign.runs, "run"),
                                   count_of(campaign.problems.size(), "problem"), campaign.source))
            << '\n';

  TextTable strategies({"strategy", ">runs", ">problems", ">wins", ">std of votes"});
  TextTable votes({">votes", "config"});
  for (const StrategySummary& s : campaign.strategies) {
    strategies.add({s.name, absl::StrCat(s.runs), absl::StrCat(s.problems), absl::StrCat(s.wins),
                    format_figure(s.votes_stddev)});
    for (const auto& [config, count] : s.votes) votes.add({absl::StrCat(count), to_string(*config)});
  }
  TextTable best({"problem", ">ms", ">GFLOP/s", "config"});
  TextTable leaders({"problem", ">ms", ">GFLOP/s", "config"});
  for (const ProblemSummary& p : campaign.problems) {
    const auto cells = [&](const Run& run) {
      return std::vector{to_string(p.problem), format_figure(run.time_ms),
                         format_figure(gflops(p.problem, run.time_ms)), to_string(*run.config)};
    };
    best.add(cells(p.best));
    for (const Run& run : p.leaders) leaders.add(cells(run));
  }
  std::cout << '\n'
            << strategies.str("  ") << "\nThe best for each problem\n"
            << best.str("  ") << "\nRuns within " << tolerance_ms << " ms of their strategy's best\n"
            << leaders.str("  ") << "\nVotes, one for each of those runs\n"
            << votes.str("  ");
}

Json to_json(const Run& run, const Problem& problem) {
  Json json = config_json(*run.config);
  json["time_ms"] = run.time_ms;
  json["gflops"] = gflops(problem, run.time_ms);
  json["reshape_ms"] = run.reshape_ms;
  json["kernel_ms"] = run.kernel_ms;
  return json;
}

Json to_json(const CampaignSummary& campaign) {
  Json strategies = Json::array();
  for (const StrategySummary& s : campaign.strategies) {
    Json votes = Json::array();
    for (const auto& [config, count] : s.votes)
      votes.push_back({{"config", parameters_json(*config)}, {"votes", count}});
    strategies.push_back({{"strategy", s.name},
                          {"runs", s.runs},
                          {"problems", s.problems},
                          {"wins", s.wins},
                          {"votes_std", s.votes_stddev},
                          {"votes", std::move(votes)}});
  }
  Json problems = Json::array();
  for (const ProblemSummary& p : campaign.problems) {
    Json leaders = Json::array();
    for (const Run& run : p.leaders) leaders.push_back(to_json(run, p.problem));
    problems.push_back({{"problem", to_string(p.problem)},
                        {"best", to_json(p.best, p.problem)},
                        {"within_tolerance", std::move(leaders)}});
  }
  return {{"device", campaign.device.name}, {"backend", campaign.device.backend},
          {"tuner", campaign.source},       {"threads", campaign.threads},
          {"runs", campaign.runs},          {"strategies", std::move(strategies)},
          {"problems", std::move(problems)}};
}

class SummaryCommand : public Command {
 public:
  Usage usage() override {
    return {"summary", "Show the best strategies and configs of what is stored", options_.options()};
  }

  absl::Status run(const CommonOptions& common) override {
    GD_ASSIGN_OR_RETURN(const Summary summary, options_.summarize(common));
    if (summary.campaigns.empty())
      std::cerr << "No measurements: add some with gemmdb tune or gemmdb import.\n";
    if (common.json) {
      Json campaigns = Json::array();
      for (const CampaignSummary& campaign : summary.campaigns) campaigns.push_back(to_json(campaign));
      print_json(campaigns);
      return absl::OkStatus();
    }
    for (const CampaignSummary& campaign : summary.campaigns) {
      if (&campaign != summary.campaigns.data()) std::cout << '\n';
      print_text(campaign, options_.tolerance_ms);
    }
    return absl::OkStatus();
  }

 private:
  SummaryOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_summary_command() { return std::make_unique<SummaryCommand>(); }

}  // namespace gd
