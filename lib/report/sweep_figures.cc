// The statistics of a measured sweep, and its chart.
#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/statistics.h"
#include "report/sweep.h"
#include "report/text_table.h"

namespace gd {
namespace {

// The two-sided 95% quantile of Student's t. Past the table, the first terms of its expansion about the
// normal are right to 0.2%.
double student_t(size_t freedom) {
  constexpr double kTable[] = {12.706, 4.303, 3.182, 2.776, 2.571, 2.447};
  if (freedom <= std::size(kTable)) return kTable[freedom - 1];
  return 1.96 + 2.372 / freedom + 2.823 / freedom / freedom;
}

// Numbers lie on a linear or a logarithmic scale, whichever keeps them further apart; words lie evenly.
void place_ticks(std::vector<Chart::Tick>& ticks, bool numeric) {
  double widest = 0;
  for (const bool logarithmic : {false, true}) {
    std::vector<double> places;
    for (const Chart::Tick& tick : ticks) {
      double place = places.size();
      if (numeric && absl::SimpleAtod(tick.label, &place) && logarithmic) place = std::log(place);
      places.push_back(place);
    }
    const double range = places.back() - places.front();
    double gap = 1;
    for (size_t i = 1; i < places.size(); ++i) gap = std::min(gap, (places[i] - places[i - 1]) / range);
    if (gap <= widest) continue;
    widest = gap;
    for (size_t i = 0; i < places.size(); ++i)
      ticks[i].position = range > 0 ? (places[i] - places.front()) / range : 0.5;
  }
}

// The one value that all points share, or nothing.
std::string shared(const Sweep& sweep, std::string (*describe)(const SweepPoint&)) {
  std::set<std::string> values;
  for (const SweepPoint& point : sweep.points) values.insert(describe(point));
  return values.size() == 1 ? *values.begin() : "";
}

std::string subtitle(const Sweep& sweep) {
  using P = const SweepPoint&;
  std::vector<std::string> parts = {
      shared(sweep, [](P p) { return absl::StrCat("M=", p.problem.m); }),
      shared(sweep, [](P p) { return absl::StrCat("N=", p.problem.n); }),
      shared(sweep, [](P p) { return absl::StrCat("K=", p.problem.k); }),
      shared(sweep, [](P p) { return p.problem.batch > 1 ? absl::StrCat("batch ", p.problem.batch) : ""; }),
      shared(sweep, [](P p) { return std::string(to_string(p.problem.a_type)); }),
      shared(sweep, [](P p) { return p.threads > 0 ? count_of(p.threads, "thread") : ""; }),
      shared(sweep, [](P p) { return p.cache + " cache"; }),
      shared(sweep, [](P p) {
        return p.samples_ms.size() == 1 ? "one run"
                                        : absl::StrFormat("mean of %d runs with its 95%% confidence interval",
                                                          p.samples_ms.size());
      })};
  std::erase(parts, "");
  return absl::StrJoin(parts, ", ");
}

}  // namespace

SampleStatistics::SampleStatistics(std::span<const double> samples)
    : mean(gd::mean(samples)),
      median(gd::median({samples.begin(), samples.end()})),
      min(std::ranges::min(samples)),
      max(std::ranges::max(samples)) {
  if (samples.size() == 1) return;
  double squares = 0;
  for (const double sample : samples) squares += (sample - mean) * (sample - mean);
  stddev = std::sqrt(squares / (samples.size() - 1));
  margin = student_t(samples.size() - 1) * stddev / std::sqrt(samples.size());
}

absl::StatusOr<std::string> find_series(const Sweep& sweep, const std::string& name) {
  std::set<std::string> names;
  for (const SweepPoint& point : sweep.points) {
    if (absl::EqualsIgnoreCase(point.series, name)) return point.series;
    names.insert("'" + point.series + "'");
  }
  return absl::NotFoundError(
      absl::StrCat("no series is named '", name, "'; there are ", absl::StrJoin(names, ", ")));
}

double relative_speed(const Sweep& sweep, const SweepPoint& point, const std::string& baseline) {
  const auto speed = [](const SweepPoint& p) {
    return gflops(p.problem, SampleStatistics(p.samples_ms).mean);
  };
  for (const SweepPoint& other : sweep.points) {
    if (other.x == point.x && other.series == baseline) return speed(point) / speed(other);
  }
  return 0;
}

Chart sweep_chart(const Sweep& sweep, bool of_time, const std::string& baseline) {
  Chart chart{.title = "GEMM on " + sweep.device,
              .subtitle = subtitle(sweep),
              .x_label = sweep.x_axis.size() == 1 ? absl::AsciiStrToUpper(sweep.x_axis) : sweep.x_axis,
              .y_label = !baseline.empty() ? "speed relative to " + baseline
                         : of_time         ? "ms"
                                           : "TFLOP/s"};
  for (const SweepPoint& point : sweep.points) {
    if (chart.ticks.empty() || chart.ticks.back().label != point.x) chart.ticks.push_back({point.x});
    const SampleStatistics ms(point.samples_ms);
    const double value = !baseline.empty() ? relative_speed(sweep, point, baseline)
                         : of_time         ? ms.mean
                                           : gflops(point.problem, ms.mean) / 1000;
    if (value == 0) continue;
    auto series = std::ranges::find(chart.series, point.series, &Chart::Series::name);
    if (series == chart.series.end()) series = chart.series.insert(series, {point.series});
    // To first order a rate has its time's relative error, and this stays finite where the interval reaches
    // 0.
    const double error = value * ms.margin / ms.mean;
    series->points.push_back({chart.ticks.size() - 1, value, value - error, value + error,
                              baseline.empty() ? format_figure(value) : absl::StrFormat("%.2fx", value)});
  }
  place_ticks(chart.ticks, is_numeric_axis(sweep.x_axis));
  return chart;
}

}  // namespace gd
