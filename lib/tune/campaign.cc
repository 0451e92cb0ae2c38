#include "tune/campaign.h"

#include <algorithm>
#include <cmath>

#include "core/status.h"
#include "tune/trial.h"

namespace gd {
namespace {

// Of the budget, for timing the problems before it is divided.
constexpr double kSurveyShare = 0.1;

Tuned summarise(SearchResult result) {
  return {.winner = std::move(result.measurements[result.winner]),
          .default_ms = result.default_ms,
          .timed = result.measurements.size(),
          .failures = std::move(result.failures),
          .unreached = result.unreached,
          .busy = result.busy};
}

class Campaign {
 public:
  Campaign(Tuner& tuner, const CampaignOptions& options, Journal& journal, CampaignListener& listener)
      : tuner_(tuner), engine_(tuner.engine()), options_(options), journal_(journal), listener_(listener) {}

  absl::Status run(std::vector<TuningOutcome>& outcomes) {
    total_ = outcomes.size();
    GD_RETURN_IF_ERROR(listener_.start(resume(outcomes)));
    journal_.create();
    if (!options_.even && queue_.size() > 1 && std::isfinite(options_.budget_ms)) survey();

    std::vector<Claim> open(queue_.size() + 1, {0, 0});  // the sums from each place to the end
    for (size_t i = queue_.size(); i-- > 0;)
      open[i] = {open[i + 1].stake + queue_[i].claim.stake, open[i + 1].least_ms + queue_[i].claim.least_ms};
    for (; turn_ < queue_.size() && (turn_ == 0 || left_ms() > 0); ++turn_) {
      // Time that one problem leaves over goes to the rest.
      const double ms =
          share_ms(queue_[turn_].claim, open[turn_], queue_.size() - turn_, std::max(left_ms(), 0.0));
      GD_RETURN_IF_ERROR(take_turn(*queue_[turn_].outcome, ms));
    }
    if (turn_ == queue_.size()) {
      journal_.discard();
    } else {
      journal_.add_spent(options_.spent_ms());
    }
    return absl::OkStatus();
  }

 private:
  struct Job {
    TuningOutcome* outcome = nullptr;
    Claim claim;
  };

  // Queues the problems that are left, and gives those that are not.
  std::vector<Problem> resume(std::vector<TuningOutcome>& outcomes) {
    std::vector<Problem> finished;
    for (TuningOutcome& outcome : outcomes) {
      const auto entry = journal_.tuned().find(to_string(outcome.item.problem));
      absl::StatusOr<SearchResult> result;
      // The database has the last word, since it may have been replaced.
      if (entry != journal_.tuned().end()) result = tuner_.committed(outcome.item.problem);
      if (result.ok()) {
        result->busy = entry->second;
        outcome.tuned = summarise(*std::move(result));
        finished.push_back(outcome.item.problem);
      } else {
        queue_.push_back({&outcome});
      }
    }
    return finished;
  }

  // The cost model ranks the problems, and then as many as there is time for are measured, from the top.
  void survey() {
    const double memory = usable_bytes(engine_);
    Roofline modelled(engine_, [&](const Problem& problem, bool) { return modelled_ms(engine_, problem); });
    for (Job& job : queue_) {
      const WorkloadItem& item = job.outcome->item;
      const absl::StatusOr<Standing> standing = modelled.assess(item.problem, item.cold);
      // One that will be refused needs no time, and the user should hear of it at once.
      job.claim = standing.ok() && item.problem.bytes() <= memory ? claim_of(item, *standing) : Claim{0, 0};
    }
    sort_queue();

    Roofline measured(engine_,
                      [&](const Problem& problem, bool cold) { return tuner_.time_current(problem, cold); });
    for (Job& job : queue_) {
      if (job.claim.least_ms == 0) continue;
      const WorkloadItem& item = job.outcome->item;
      const std::string key = to_string(item.problem);
      // Where each timing takes a compiler's seconds, those are better spent on searching.
      const bool affordable =
          !engine_.compiles() && options_.spent_ms() + job.claim.least_ms < kSurveyShare * options_.budget_ms;
      if (affordable && !journal_.standings().contains(key)) {
        if (const absl::StatusOr<Standing> standing = measured.assess(item.problem, item.cold); standing.ok())
          journal_.add_standing(key, *standing, options_.spent_ms());
      }
      if (const auto known = journal_.standings().find(key); known != journal_.standings().end())
        job.claim = claim_of(item, known->second);
    }
    sort_queue();
  }

  void sort_queue() {
    std::ranges::stable_sort(queue_, std::greater(), [](const Job& job) {
      return std::pair(job.claim.least_ms == 0, job.claim.stake);
    });
  }

  absl::Status take_turn(TuningOutcome& outcome, double share_ms) {
    const double began_ms = options_.spent_ms();
    part_done_ = 0;
    if (turn_ == 0) first_began_ms_ = began_ms;
    listener_.begin(outcome.item, share_ms, progress());
    int64_t dropped = 0;
    absl::StatusOr<SearchResult> result = search(outcome.item, share_ms, dropped);
    if (result.ok()) {
      GD_RETURN_IF_ERROR(tuner_.commit(*result));
      outcome.tuned = summarise(*std::move(result));
      outcome.tuned->dropped = dropped;
      journal_.add_tuned(to_string(outcome.item.problem), outcome.tuned->busy, options_.spent_ms());
      ends_early_ = options_.spent_ms() - began_ms < 0.8 * share_ms;
    } else {
      outcome.tuned = result.status();
    }
    return listener_.end(outcome);
  }

  absl::StatusOr<SearchResult> search(const WorkloadItem& item, double share_ms, int64_t& dropped) {
    // Little enough that the others still get their turns.
    const double grace_ms =
        turn_ + 1 == queue_.size() ? share_ms / 10 : std::max(0.0, left_ms() - share_ms) / 4;
    SearchOptions options{.budget_ms = share_ms, .grace_ms = grace_ms, .cold = item.cold};
    GD_ASSIGN_OR_RETURN(const std::vector<Strategy> strategies,
                        find_strategies(engine_, item.problem, options_.strategy));
    if (!options_.strategy.empty()) options.strategy = strategies[0].name;
    GridConfigs grid;
    if (options_.grid) {
      GD_ASSIGN_OR_RETURN(grid, expand_grid(engine_, item.problem, strategies, *options_.grid));
      listener_.expand(grid);
      options.grid = grid.valid;
      for (const auto& [reason, count] : grid.dropped) dropped += count;
    }
    options.observe = [&](Stage stage, const Config& config, const absl::StatusOr<double>& ms) {
      if (options_.grid && stage == Stage::kSearch)
        part_done_ = std::min(part_done_ + 1.0 / grid.valid.size(), 1.0);
      listener_.observe(stage, config, ms, progress());
    };
    options.judge_load = [&] { return load_.judge(); };
    return tuner_.search(item.problem, std::move(options));
  }

  double left_ms() const { return options_.budget_ms - options_.spent_ms(); }

  // Searches that use their shares will use the budget. Others are taken to keep their pace.
  Progress progress() const {
    const double spent_ms = options_.spent_ms(), done = turn_ + part_done_;
    const bool paced = done > 0 && (ends_early_ || options_.grid);
    const double paced_ms = paced ? (spent_ms - first_began_ms_) / done * (queue_.size() - done) : INFINITY;
    return {total_ - queue_.size() + turn_, total_, spent_ms, std::max(std::min(left_ms(), paced_ms), 0.0)};
  }

  Tuner& tuner_;
  const Engine& engine_;
  const CampaignOptions& options_;
  Journal& journal_;
  CampaignListener& listener_;

  HostLoad load_{engine_.threads()};
  std::vector<Job> queue_;
  size_t total_ = 0;
  size_t turn_ = 0;
  double part_done_ = 0;  // of the grid in hand
  double first_began_ms_ = 0;
  bool ends_early_ = false;  // the last search did
};

}  // namespace

CampaignResult run_campaign(Tuner& tuner, const Workload& workload, const CampaignOptions& options,
                            Journal& journal, CampaignListener& listener) {
  CampaignResult result;
  result.outcomes.reserve(workload.size());
  for (const WorkloadItem& item : workload)
    result.outcomes.push_back({item, absl::DeadlineExceededError("")});
  result.status = Campaign(tuner, options, journal, listener).run(result.outcomes);
  return result;
}

}  // namespace gd
