#include "store/batch.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/hash.h"
#include "core/status.h"
#include "store/samples.h"

namespace gd {
namespace {

// 2 EFLOP/s: some hundreds of times the fastest accelerator, so only a broken timer or unit gets here.
constexpr double kImpossibleFlopsPerMs = 2e15;

absl::Status check_times(const Measurement& measurement) {
  if (!(measurement.time_ms > 0) || !std::isfinite(measurement.time_ms) ||
      measurement.problem.flops() / measurement.time_ms > kImpossibleFlopsPerMs) {
    return absl::InvalidArgumentError(absl::StrCat("a time of ", measurement.time_ms, " ms is impossible"));
  }
  for (const Phase& phase : measurement.phases) {
    if (phase.name.empty() || phase.name.find_first_of(" :") != std::string::npos) {
      return absl::InvalidArgumentError(absl::StrCat("the phase name '", phase.name, "' is not one word"));
    }
    for (const double sample : phase.samples_ms) {
      if (sample < 0 || !std::isfinite(sample)) {
        return absl::InvalidArgumentError(absl::StrCat("a sample of ", sample, " ms is impossible"));
      }
    }
  }
  return absl::OkStatus();
}

// It is part of the file format, and need only tell apart the runs of one device and problem.
// The statistic is left out, since it is a way to rank a run and not a fact about it.
int64_t fingerprint(const MeasurementBatch::Row& row) {
  const std::string content =
      absl::StrCat(row.threads, "\n", row.source, "\n", row.version, "\n", row.config, "\n",
                   row.samples.empty() ? format_exact(row.time_ms) : row.samples, "\n", int{row.cold}, "\n",
                   row.origin, "\n", row.measured_at, "\n", int{row.chosen});
  return static_cast<int64_t>(stable_hash(content));
}

}  // namespace

absl::Status MeasurementBatch::add(const Measurement& measurement) {
  GD_RETURN_IF_ERROR(validate(measurement.problem));
  GD_RETURN_IF_ERROR(check_times(measurement));
  std::string config = to_string(measurement.config);
  GD_RETURN_IF_ERROR(parse_config(config).status());

  const auto& [backend, name, family, features] = measurement.device;
  const auto [place, added] = device_places_.try_emplace({backend, name, family, features}, devices_.size());
  if (added) devices_.push_back(measurement.device);
  Row& row = rows_.emplace_back(Row{
      .device = place->second,
      .problem = to_string(measurement.problem),
      .threads = measurement.threads,
      .cold = measurement.cold,
      .chosen = measurement.chosen,
      .source = measurement.source,
      .version = measurement.version,
      .config = std::move(config),
      .samples = format_samples(measurement.phases),
      .statistic = measurement.statistic,
      .origin = measurement.origin,
      .time_ms = measurement.time_ms,
      .default_ms = measurement.default_ms,
      .measured_at = measurement.measured_at,
      .launches = measurement.launches,
  });
  row.fingerprint = fingerprint(row);
  return absl::OkStatus();
}

}  // namespace gd
