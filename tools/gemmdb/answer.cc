#include "answer.h"

#include <algorithm>
#include <map>

#include "core/status.h"
#include "dispatch/backends.h"

namespace gd {
namespace {

constexpr size_t kRunnersUp = 5;

void ask(const Chooser& chooser, const Device& device, const Problem& problem, Answers& answers) {
  const absl::StatusOr<Choice> choice = chooser.choose(problem);
  if (!choice.ok()) {
    answers.missing.emplace_back(device, choice.status());
    return;
  }
  Answer& answer = answers.found.emplace_back(Answer{device, choice->source, choice->config, choice->reason});
  if (choice->time_ms() > 0) answer.timed = *choice->winner;
  for (const auto& [winner, reason] : choice->passed_over) answer.passed_over.emplace_back(*winner, reason);
}

}  // namespace

absl::StatusOr<Answers> find_answers(const Database& database, const Problem& problem,
                                     const DeviceFilter& wanted, int threads) {
  Answers answers;
  std::vector<Device> asked;
  const auto is_new = [&](const Device& device) {
    return wanted(device) && std::ranges::count(asked, device) == 0;
  };

  // Every machine has a CPU, so only a wrong setting can hide it.
  GD_RETURN_IF_ERROR(open_engine(DeviceId(), {.threads = threads}).status());
  for (const auto& [id, device] : local_devices().found) {
    if (!is_new(device)) continue;
    const absl::StatusOr<std::unique_ptr<Engine>> engine = open_engine(id, {.threads = threads});
    if (!engine.ok()) {
      // Its stored rows can still answer.
      answers.missing.emplace_back(device, engine.status());
      continue;
    }
    asked.push_back(device);
    GD_ASSIGN_OR_RETURN(std::vector<DeviceWinners> family, database.winners(same_family(device)));
    ask(Chooser(**engine, std::move(family)), device, problem, answers);
  }

  GD_ASSIGN_OR_RETURN(std::vector<DeviceWinners> stored, database.winners(is_new));
  for (DeviceWinners& rows : stored) {
    const Device device = rows.device;
    ask(Chooser(std::move(rows)), device, problem, answers);
  }
  return answers;
}

absl::Status explain(const Database& database, const Problem& problem, Answer& answer) {
  if (!answer.timed) return absl::OkStatus();
  const Winner& winner = *answer.timed;
  std::map<std::string, Measurement> best_runs;
  const auto visit = [&](Measurement m) {
    if (winner.came_from(m) && !m.launches.empty()) answer.launches = m.launches;
    // Only times taken in the same way can be compared.
    if (m.source != winner.source || m.threads != winner.threads || m.cold != winner.cold ||
        m.config == answer.config)
      return;
    Measurement& best = best_runs[to_string(m.config)];
    if (best.time_ms == 0 || m.time_ms < best.time_ms) best = std::move(m);
  };
  GD_RETURN_IF_ERROR(database.for_each_measurement({answer.device, problem}, visit).status());

  for (auto& [config, run] : best_runs) answer.runners_up.push_back(std::move(run));
  std::ranges::stable_sort(answer.runners_up, {}, &Measurement::time_ms);
  answer.runners_up.resize(std::min(answer.runners_up.size(), kRunnersUp));
  return absl::OkStatus();
}

}  // namespace gd
