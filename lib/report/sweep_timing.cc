// Chooses, checks and times the config of each point of a sweep.
#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "dispatch/choose.h"
#include "report/sweep.h"
#include "tune/trial.h"

namespace gd {
namespace {

// Long enough for a stopwatch's own cost and a scheduler's tick to vanish in it.
constexpr double kSampleMs = 10;

struct Runner {
  std::unique_ptr<Engine> engine;
  std::unique_ptr<Chooser> chooser;
};

// The members' order lets each outlive what uses it.
struct Entrant {
  SweepPoint* point = nullptr;
  std::unique_ptr<Trial> trial;
  std::unique_ptr<Plan> plan;
  Stopwatch stopwatch;
};

// The strategy's fastest stored config, or else the back end's best guess.
absl::Status choose_within_strategy(const Engine& engine, const Database& database, SweepPoint& point) {
  const Problem& problem = point.problem;
  const Strides strides = dense_strides(problem);
  double best_ms = INFINITY;
  const auto visit = [&](const Measurement& run) {
    if (run.source != kOwnTuner || run.threads != engine.threads() || run.time_ms >= best_ms) return;
    if (!absl::EqualsIgnoreCase(run.config.strategy, point.strategy)) return;
    if (run.version != engine.version(run.config.strategy)) return;
    if (!engine.check(problem, strides, run.config).ok()) return;
    best_ms = run.time_ms;
    point.config = run.config;
    point.source = to_string(Source::kMeasured);
  };
  GD_RETURN_IF_ERROR(database.for_each_measurement({engine.device(), problem}, visit).status());
  if (best_ms < INFINITY) return absl::OkStatus();

  std::set<std::string> others;
  for (const Config& config : engine.candidates(problem, strides)) {
    others.insert(config.strategy);
    if (!absl::EqualsIgnoreCase(config.strategy, point.strategy)) continue;
    point.config = config;
    point.source = to_string(Source::kDefault);
    return absl::OkStatus();
  }
  return absl::NotFoundError(absl::StrCat("no strategy named ", point.strategy,
                                          " runs this problem; these do: ", absl::StrJoin(others, ", ")));
}

absl::Status choose(const Runner& runner, const Database& database, SweepPoint& point) {
  Choice choice;
  if (point.strategy == "default") {
    GD_ASSIGN_OR_RETURN(choice.config,
                        runner.engine->default_config(point.problem, dense_strides(point.problem)));
  } else {
    GD_ASSIGN_OR_RETURN(choice, runner.chooser->choose(point.problem));
    if (point.strategy != "auto" && !absl::EqualsIgnoreCase(choice.config.strategy, point.strategy))
      return choose_within_strategy(*runner.engine, database, point);
  }
  point.config = choice.config;
  point.source = to_string(choice.source);
  return absl::OkStatus();
}

size_t rotation_bytes(const Engine& engine, const SweepPoint& point) {
  if (point.cache == "warm") return 0;
  return point.cache == "cold" && engine.rotation_bytes() == 0 ? kColdRotationBytes : engine.rotation_bytes();
}

absl::StatusOr<Entrant> enter(const Runner& runner, const Database& database, SweepPoint& point) {
  const Engine& engine = *runner.engine;
  const Strides strides = dense_strides(point.problem);
  GD_RETURN_IF_ERROR(choose(runner, database, point));
  Entrant entrant{&point};
  GD_ASSIGN_OR_RETURN(entrant.trial,
                      Trial::create(engine, point.problem, strides, rotation_bytes(engine, point)));
  GD_ASSIGN_OR_RETURN(entrant.plan, engine.plan(point.problem, strides, point.config));
  GD_RETURN_IF_ERROR(entrant.trial->check(*entrant.plan));
  GD_ASSIGN_OR_RETURN(Timer timer,
                      entrant.trial->timer(*entrant.plan, {kSampleMs}, to_string(point.problem)));
  entrant.stopwatch = std::move(timer.read);
  point.threads = engine.threads();
  point.cache = entrant.trial->cold() ? "cold" : "warm";
  return entrant;
}

// Times the entrants, and frees their operands.
void run_heat(std::vector<Entrant>& heat, int runs, const SweepObserver& observe) {
  std::vector<Stopwatch> stopwatches(heat.size());
  std::ranges::transform(heat, stopwatches.begin(), &Entrant::stopwatch);
  const auto samples = race(stopwatches, {.least = runs, .most = runs});
  stopwatches.clear();
  for (size_t i = 0; i < heat.size(); ++i) {
    if (samples.ok()) heat[i].point->samples_ms = (*samples)[i];
    observe(*heat[i].point, samples.status());
  }
  heat.clear();
}

}  // namespace

absl::Status measure_sweep(Sweep& sweep, const DeviceId& device, const Database& database, int runs,
                           const SweepObserver& observe) {
  std::map<int, Runner> runners;  // by the thread count asked for
  for (const SweepPoint& point : sweep.points) {
    Runner& runner = runners[point.threads];
    if (runner.engine) continue;
    GD_ASSIGN_OR_RETURN(runner.engine, open_engine(device, {.threads = point.threads}));
    GD_ASSIGN_OR_RETURN(auto stored, database.winners(same_family(runner.engine->device())));
    runner.chooser = std::make_unique<Chooser>(*runner.engine, std::move(stored));
    sweep.device = runner.engine->device().name;
  }

  std::vector<Entrant> heat;
  double heat_bytes = 0;
  for (SweepPoint& point : sweep.points) {
    const Runner& runner = runners[point.threads];
    const size_t rotation = rotation_bytes(*runner.engine, point);
    const double bytes = rotation + point.problem.bytes() * (rotation > 0 ? 2 : 1);
    if (!heat.empty() &&
        (heat[0].point->x != point.x || 4 * (heat_bytes + bytes) > runner.engine->memory_bytes())) {
      run_heat(heat, runs, observe);
      heat_bytes = 0;
    }
    absl::StatusOr<Entrant> entrant = enter(runner, database, point);
    if (!entrant.ok()) {
      observe(point, entrant.status());
      continue;
    }
    heat.push_back(*std::move(entrant));
    heat_bytes += bytes;
  }
  run_heat(heat, runs, observe);
  std::erase_if(sweep.points, [](const SweepPoint& point) { return point.samples_ms.empty(); });
  return absl::OkStatus();
}

}  // namespace gd
