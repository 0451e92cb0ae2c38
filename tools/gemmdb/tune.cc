// gemmdb tune: searches for each problem's fastest config, and stores it.

#include <cmath>
#include <iostream>
#include <set>

#include "core/status.h"
#include "report/text_table.h"
#include "tune_options.h"
#include "tune_results.h"
#include "tuner.h"
#include "workload.h"

namespace gd {
namespace {

constexpr double kDefaultMsPerProblem = 5000;
constexpr double kCompilingMsPerProblem = 30000;

class TuneCommand : public Command {
 public:
  Usage usage() override { return options_.usage(); }

  absl::Status run(const CommonOptions& common) override {
    const Elapsed elapsed;
    GD_RETURN_IF_ERROR(options_.read(common));
    GD_ASSIGN_OR_RETURN(Workload workload, load_workload(options_.arguments, options_.dtype));
    // A mistyped --db must not pass for one with nothing stale.
    if (options_.stale) GD_RETURN_IF_ERROR(common.open_for_reading().status());
    if (options_.slurm.wanted) {
      options_.restart = false;  // its shards begin anew anyway, and a requeued one must resume
      return submit_campaign(options_.slurm, workload, usage(), common);
    }
    const std::string database = written_path(common, options_.shard), identity = options_.identity(workload);
    Journal earlier(database, identity);
    if (options_.restart) earlier.discard();

    // After a crash or a hang, a new process goes on from here.
    GD_ASSIGN_OR_RETURN(const Supervisor supervisor, supervise(options_.device));
    Journal journal(database, identity);  // with what any dead process added
    GD_ASSIGN_OR_RETURN(const std::unique_ptr<Tuner> tuner,
                        open_tuner(options_.device, common, supervisor, options_.tuner, options_.shard));
    GD_RETURN_IF_ERROR(select_problems(*tuner, journal, workload));

    CampaignOptions campaign = options_.campaign;
    if (!options_.has_budget()) {
      const double each_ms = tuner->engine().compiles() ? kCompilingMsPerProblem : kDefaultMsPerProblem;
      campaign.budget_ms = campaign.grid ? INFINITY : each_ms * workload.size();
      campaign.even = true;
    }
    // A campaign that used up its budget gets it again for the problems that are left.
    double carried_ms = earlier.spent_ms() < campaign.budget_ms ? earlier.spent_ms() : 0;
    for (const Supervisor::Casualty& casualty : supervisor.casualties()) carried_ms -= casualty.lost_ms;
    campaign.spent_ms = [&] { return carried_ms + elapsed.ms(); };

    TuneProgress progress(tuner->engine(), workload, options_.progress);
    CampaignResult result = run_campaign(*tuner, workload, campaign, journal, progress);
    result.status.Update(print_results(result.outcomes, common.json));
    return result.status;
  }

 private:
  // Whether weights are cold depends on the whole workload, so that is settled before a part is taken.
  absl::Status select_problems(const Tuner& tuner, const Journal& journal, Workload& workload) const {
    if (options_.device.backend == "cpu") mark_cold(workload, last_cache_bytes());
    if (options_.stale) GD_RETURN_IF_ERROR(keep_stale(tuner, journal, workload));
    for (WorkloadItem& item : workload)
      item.cold = options_.cache.empty() ? item.cold : options_.cache == "cold";
    if (options_.shard) workload = take_shard(workload, *options_.shard);
    return absl::OkStatus();
  }

  absl::Status keep_stale(const Tuner& tuner, const Journal& journal, Workload& workload) const {
    GD_ASSIGN_OR_RETURN(const Tuner::Stale stale, tuner.stale(journal));
    std::set<std::string> keys;
    for (const WorkloadItem& item : stale.problems) keys.insert(to_string(item.problem));
    if (options_.arguments.empty()) workload = stale.problems;
    std::erase_if(workload,
                  [&](const WorkloadItem& item) { return !keys.contains(to_string(item.problem)); });
    std::cerr << count_of(workload.size(), "stale winner") << " to renew";
    if (stale.at_other_threads > 0)
      std::cerr << "; " << stale.at_other_threads << " more need another --threads";
    std::cerr << ".\n";
    return absl::OkStatus();
  }

  TuneOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_tune_command() { return std::make_unique<TuneCommand>(); }

}  // namespace gd
