#include "store/winner.h"

#include <algorithm>
#include <tuple>

#include "core/status.h"

namespace gd {

bool Winner::came_from(const Measurement& m) const {
  return std::tie(time_ms, measured_at, threads, source) ==
             std::tie(m.time_ms, m.measured_at, m.threads, m.source) &&
         config == to_string(m.config);
}

absl::StatusOr<Measurement> Winner::as_measurement(const Device& device) const {
  Measurement run{.device = device,
                  .phases = {{"kernel", {time_ms}}},
                  .time_ms = time_ms,
                  .threads = threads,
                  .cold = cold,
                  .source = source,
                  .version = version,
                  .statistic = "mean",
                  .measured_at = measured_at,
                  .chosen = source == kOwnTuner,
                  .default_ms = default_ms};
  GD_ASSIGN_OR_RETURN(run.problem, parse_problem(problem));
  GD_ASSIGN_OR_RETURN(run.config, parse_config(config));
  return run;
}

std::span<const Winner> DeviceWinners::find(std::string_view problem) const {
  const auto first =
      std::ranges::partition_point(winners, [&](const Winner& w) { return w.problem < problem; });
  return {first, std::find_if(first, winners.end(), [&](const Winner& w) { return w.problem != problem; })};
}

void DeviceWinners::sort() {
  std::ranges::stable_sort(winners, {},
                           [](const Winner& w) { return std::tie(w.problem, w.threads, w.source); });
}

}  // namespace gd
