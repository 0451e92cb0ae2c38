#include "report/sweep.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/status.h"
#include "dispatch/choose.h"
#include "report/text_table.h"
#include "tune/trial.h"

namespace gd {
namespace {

// ---- Planning

constexpr size_t kMaxPoints = 10000;

// One value of each axis that was given.
class Setting {
 public:
  Setting with(const std::string& axis, const std::string& value) const {
    Setting longer = *this;
    longer.values_[axis] = value;
    return longer;
  }

  std::string get(const std::string& axis, const std::string& absent) const {
    const auto found = values_.find(axis);
    return found == values_.end() ? absent : found->second;
  }

  absl::StatusOr<SweepPoint> point() const {
    const std::string size = get("size", "");
    const std::string precision = get("precision", "exact");
    const std::string words = get("words", "none");
    SweepPoint point{.strategy = get("strategy", "auto"), .cache = get("cache", "auto")};
    GD_ASSIGN_OR_RETURN(
        point.problem,
        parse_problem(absl::StrJoin(
            {get("m", size), get("n", size), get("k", size), get("batch", "1"), get("dtype", "f32"),
             get("layout", "NN") + (precision == "exact" ? "" : "," + precision) +
                 (words == "none" ? "" : "," + absl::StrReplaceAll(words, {{"+", ","}}))},
            ",")));
    point.threads = std::stoi(get("threads", "0"));
    return point;
  }

 private:
  std::map<std::string, std::string> values_;
};

bool is_numeric_axis(std::string_view axis) {
  return axis == "size" || axis.size() == 1 || axis == "batch" || axis == "threads";
}

// A mistyped value must be an error, and not pass for a combination that means nothing.
absl::StatusOr<std::string> canonical_value(const std::string& axis, const std::string& text) {
  const std::string value = absl::AsciiStrToLower(text);
  const auto wrong = [&](const char* wanted) {
    return absl::InvalidArgumentError(absl::StrFormat("--%s has \"%s\", but takes %s", axis, text, wanted));
  };
  if (is_numeric_axis(axis)) {
    int number = 0;
    if (!absl::SimpleAtoi(value, &number) || number < 1) return wrong("whole numbers from 1 to 2^31 - 1");
    return absl::StrCat(number);
  }
  if (axis == "dtype") {
    GD_ASSIGN_OR_RETURN(const DType type, parse_dtype(value));
    return std::string(to_string(type));
  }
  if (axis == "layout") {
    if (value != "nn" && value != "nt" && value != "tn" && value != "tt") return wrong("NN, NT, TN or TT");
    return absl::AsciiStrToUpper(value);
  }
  if (axis == "precision" && value != "exact" && value != "tf32" && value != "acc=f16")
    return wrong("exact, tf32 or acc=f16");
  if (axis == "cache" && value != "warm" && value != "cold") return wrong("warm or cold");
  return axis == "strategy" && value != "auto" && value != "default" ? text : value;
}

// `f16 NT threads=2`: a bare number would not say what it counts.
std::string series_name(const Setting& setting, std::span<const std::string> axes) {
  std::vector<std::string> parts;
  for (const std::string& axis : axes) {
    const std::string value = setting.get(axis, "");
    if (axes.size() > 1 && (value == "exact" || value == "none")) continue;
    parts.push_back(is_numeric_axis(axis) ? absl::StrCat(axis, "=", value) : value);
  }
  return parts.empty() ? setting.get("dtype", "f32") : absl::StrJoin(parts, " ");
}

// ---- Measuring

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

// ---- Presenting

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

absl::StatusOr<Sweep> plan_sweep(const SweepAxes& axes, const std::string& x_axis) {
  if (!axes.contains("size") && !(axes.contains("m") && axes.contains("n") && axes.contains("k")))
    return absl::InvalidArgumentError("give --size, or all of --m, --n and --k");
  if (!x_axis.empty() && !axes.contains(x_axis))
    return absl::InvalidArgumentError(
        absl::StrFormat("--x is %s, so give its values with --%s", x_axis, x_axis));

  SweepAxes values;
  std::vector<std::string> varying;
  size_t count = 1;
  for (const std::string axis : kSweepAxes) {
    if (!axes.contains(axis)) continue;
    std::vector<std::string>& distinct = values[axis];
    for (const std::string& text : axes.at(axis)) {
      GD_ASSIGN_OR_RETURN(const std::string value, canonical_value(axis, text));
      if (std::ranges::count(distinct, value) == 0) distinct.push_back(value);
    }
    if (is_numeric_axis(axis))
      std::ranges::sort(distinct, {}, [](const std::string& value) { return std::stoi(value); });
    if (distinct.size() > 1) varying.push_back(axis);
    if ((count *= distinct.size()) > kMaxPoints)
      return absl::InvalidArgumentError(absl::StrFormat("a sweep may have at most %d points", kMaxPoints));
  }

  Sweep sweep{.x_axis = !x_axis.empty()         ? x_axis
                        : !varying.empty()      ? varying[0]
                        : axes.contains("size") ? "size"
                                                : "m"};
  std::erase(varying, sweep.x_axis);
  std::vector<Setting> settings(1);
  const auto cross = [&](const std::string& axis) {
    std::vector<Setting> crossed;
    for (const Setting& setting : settings) {
      for (const std::string& value : values[axis]) crossed.push_back(setting.with(axis, value));
    }
    settings = std::move(crossed);
  };
  cross(sweep.x_axis);
  for (const char* axis : kSweepAxes) {
    if (axis != sweep.x_axis && values.contains(axis)) cross(axis);
  }

  std::set<std::string> fitting_words;
  std::map<std::string, absl::Status> failing_words;
  for (const Setting& setting : settings) {
    absl::StatusOr<SweepPoint> point = setting.point();
    if (!point.ok()) {
      sweep.skipped.emplace_back(point.status().message());
      failing_words.try_emplace(setting.get("words", ""), point.status());
      continue;
    }
    fitting_words.insert(setting.get("words", ""));
    point->x = setting.get(sweep.x_axis, "");
    point->series = series_name(setting, varying);
    sweep.points.push_back(*std::move(point));
  }
  for (const auto& [words, status] : failing_words) {
    if (!fitting_words.contains(words)) return status;
  }
  return sweep;
}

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

SampleStatistics::SampleStatistics(std::span<const double> samples)
    : mean(std::accumulate(samples.begin(), samples.end(), 0.0) / samples.size()),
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
