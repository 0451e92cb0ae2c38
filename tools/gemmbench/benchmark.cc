#include "benchmark.h"

#include <iostream>

#include "absl/strings/str_format.h"
#include "core/status.h"
#include "dispatch/backends.h"
#include "results.h"
#include "suites.h"
#include "tune/fresh_shapes.h"
#include "tune/timing.h"

namespace gd {
namespace {

absl::StatusOr<Workload> select_shapes(const BenchOptions& options, bool on_cuda) {
  GD_ASSIGN_OR_RETURN(Workload shapes, options.workload.empty()
                                           ? parse_workload(on_cuda ? kGpuSuite : kCpuSuite, "the suite", "")
                                           : read_workload(options.workload, options.dtype));
  for (const std::string& name : options.classes) {
    if (std::ranges::none_of(shapes,
                             [&](const auto& shape) { return absl::EqualsIgnoreCase(shape.group, name); })) {
      return absl::InvalidArgumentError(absl::StrFormat("the workload has no class \"%s\"", name));
    }
  }
  std::erase_if(shapes, [&](const WorkloadItem& shape) { return !options.wants_class(shape.group); });
  return options.random > 0 ? fresh_shapes(shapes, options.random, options.seed) : shapes;
}

// Races the entrants that have this stopwatch, and keeps their medians.
absl::Status time_entrants(Lineup& lineup, Stopwatch Entrant::*stopwatch, double Entrant::*ms,
                           const Rounds& rounds) {
  std::vector<Entrant*> runners = lineup.all();
  std::erase_if(runners,
                [&](const Entrant* entrant) { return !entrant->status.ok() || !(entrant->*stopwatch); });
  std::vector<Stopwatch> stopwatches;
  stopwatches.reserve(runners.size());
  for (Entrant* entrant : runners) stopwatches.push_back(std::exchange(entrant->*stopwatch, nullptr));
  GD_ASSIGN_OR_RETURN(const auto samples, race(stopwatches, rounds));
  for (size_t i = 0; i < runners.size(); ++i) runners[i]->*ms = median(samples[i]);
  return absl::OkStatus();
}

absl::StatusOr<Lineup> race_shape(Arena& arena, const Problem& problem, double budget_ms) {
  GD_ASSIGN_OR_RETURN(Lineup lineup, arena.line_up(problem));
  GD_RETURN_IF_ERROR(time_entrants(lineup, &Entrant::stopwatch, &Entrant::ms, {5, 1000, budget_ms}));
  GD_RETURN_IF_ERROR(
      time_entrants(lineup, &Entrant::host_stopwatch, &Entrant::host_ms, {3, 15, budget_ms / 10}));
  return lineup;
}

}  // namespace

absl::Status run_benchmark(const BenchOptions& options) {
  GD_ASSIGN_OR_RETURN(const DeviceId id, parse_device_id(options.device));
  const bool on_cpu = id.backend == "cpu";
  GD_ASSIGN_OR_RETURN(const Workload shapes, select_shapes(options, id.backend == "cuda"));
  GD_ASSIGN_OR_RETURN(const std::unique_ptr<Engine> engine, open_engine(id, {.threads = options.threads}));
  GD_ASSIGN_OR_RETURN(
      const std::unique_ptr<Arena> arena,
      on_cpu ? make_cpu_arena(*engine, options) : make_device_arena(*engine, id.index, options));

  Results results{engine->device(), engine->threads(), arena->notes()};
  for (size_t i = 0; i < shapes.size(); ++i) {
    std::cerr << absl::StrFormat("[%d/%d] %s: ", i + 1, shapes.size(), to_string(shapes[i].problem));
    absl::StatusOr<Lineup> lineup = race_shape(*arena, shapes[i].problem, options.seconds * 1000);
    if (lineup.ok()) {
      std::cerr << brief(results.shapes.emplace_back(ShapeResult{shapes[i], *std::move(lineup)})) << '\n';
    } else {
      std::cerr << "FAILED: " << lineup.status().message() << '\n';
      results.notes.push_back(
          absl::StrFormat("%s FAILED: %s", to_string(shapes[i].problem), lineup.status().message()));
    }
  }
  options.json ? print_as_json(results) : print_tables(results);
  if (results.shapes.size() == shapes.size()) return absl::OkStatus();
  return absl::AbortedError(
      absl::StrFormat("%d of %d shapes failed", shapes.size() - results.shapes.size(), shapes.size()));
}

}  // namespace gd
