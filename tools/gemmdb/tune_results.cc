#include "tune_results.h"

#include <iostream>

#include "absl/strings/str_format.h"
#include "json.h"
#include "report/text_table.h"

namespace gd {
namespace {

// 0 if the default failed.
double gain_of(const Tuned& tuned) { return tuned.default_ms / tuned.winner.time_ms; }

Json json_of(const WorkloadItem& item, const Tuned& tuned) {
  const Measurement& winner = tuned.winner;
  Json object = {{"device", winner.device.name},
                 {"backend", winner.device.backend},
                 {"problem", to_string(winner.problem)}};
  object.update(config_json(winner.config));
  object["time_ms"] = winner.time_ms;
  object["gflops"] = gflops(winner.problem, winner.time_ms);
  object["default_ms"] = positive_or_null(tuned.default_ms);
  object["gain"] = positive_or_null(gain_of(tuned));
  object["calls"] = item.calls;
  object["cold"] = winner.cold;
  object["busy"] = tuned.busy;
  object["configs_timed"] = tuned.timed;
  object["configs_failed"] = tuned.failures.size();
  object["configs_dropped"] = tuned.dropped;
  object["configs_unreached"] = tuned.unreached;
  object["failures"] = Json::array();
  for (const Failure& failure : tuned.failures)
    object["failures"].push_back({{"config", failure.config}, {"reason", failure.reason}});
  return object;
}

}  // namespace

absl::Status print_results(const std::vector<TuningOutcome>& outcomes, bool as_json) {
  Json objects = Json::array();
  TextTable table({"problem", ">calls", ">ms", ">GFLOP/s", ">over default", "config"});
  int64_t tuned = 0, late = 0, busy = 0;
  double before_ms = 0, after_ms = 0;
  for (const auto& [item, result] : outcomes) {
    late += absl::IsDeadlineExceeded(result.status()) ? 1 : 0;
    if (!result.ok()) continue;
    const Measurement& winner = result->winner;
    ++tuned;
    busy += result->busy ? 1 : 0;
    before_ms += item.calls * (result->default_ms > 0 ? result->default_ms : winner.time_ms);
    after_ms += item.calls * winner.time_ms;
    if (as_json) objects.push_back(json_of(item, *result));
    table.add({to_string(item.problem), std::to_string(item.calls), format_figure(winner.time_ms),
               format_figure(gflops(item.problem, winner.time_ms)),
               result->default_ms > 0 ? absl::StrFormat("%.2fx", gain_of(*result)) : "-",
               to_string(winner.config)});
  }

  if (as_json) {
    print_json(objects);
  } else if (tuned > 0) {
    std::cout << table.str();
  }
  if (tuned > 1 && after_ms > 0) {
    (as_json ? std::cerr : std::cout)
        << absl::StrFormat("\nAll these calls take %s ms, against %s ms by default: %.2fx.\n",
                           format_figure(after_ms), format_figure(before_ms), before_ms / after_ms);
  }
  if (busy > 0) {
    std::cerr << "warning: the machine was busy during " << count_of(busy, "problem")
              << "; tune again when it is quiet\n";
  }
  if (tuned == std::ssize(outcomes)) return absl::OkStatus();
  std::string message =
      absl::StrFormat("%d of %d problems were not tuned", outcomes.size() - tuned, outcomes.size());
  if (late > 0)
    absl::StrAppendFormat(
        &message, "; --budget ran out before the last %d, and the same command goes on from there", late);
  return absl::AbortedError(message);
}

}  // namespace gd
