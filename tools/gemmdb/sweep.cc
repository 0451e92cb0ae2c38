// gemmdb sweep: times every combination of some settings, and plots them.

#include "report/sweep.h"

#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "command.h"
#include "core/status.h"
#include "formats/saved_sweep.h"
#include "json.h"
#include "report/text_table.h"
#include "store/csv.h"

namespace gd {
namespace {

constexpr int kMaxRuns = 100000;

Json to_json(const Sweep& sweep, const SweepPoint& point, const std::string& baseline) {
  const SampleStatistics ms(point.samples_ms);
  const auto spread = [&](double value) { return point.samples_ms.size() > 1 ? Json(value) : Json(); };
  Json row = {{"device", sweep.device},
              {"axis", sweep.x_axis},
              {"x", point.x},
              {"series", point.series},
              {"problem", to_string(point.problem)},
              {"threads", point.threads},
              {"cache", point.cache},
              {"source", point.source}};
  row.update(config_json(point.config));
  row.update({{"runs", point.samples_ms.size()},
              {"mean_ms", ms.mean},
              {"median_ms", ms.median},
              {"min_ms", ms.min},
              {"max_ms", ms.max},
              {"stddev_ms", spread(ms.stddev)},
              {"ci95_low_ms", spread(ms.mean - ms.margin)},
              {"ci95_high_ms", spread(ms.mean + ms.margin)},
              {"tflops", gflops(point.problem, ms.mean) / 1000}});
  if (!baseline.empty()) row["relative"] = positive_or_null(relative_speed(sweep, point, baseline));
  row["samples_ms"] = point.samples_ms;
  return row;
}

void print_csv(const Sweep& sweep, const std::string& baseline) {
  for (const SweepPoint& point : sweep.points) {
    Json row = to_json(sweep, point, baseline);
    row.erase("samples_ms");
    row["config"] = to_string(point.config);
    std::vector<std::string> names, cells;
    for (const auto& [name, value] : row.items()) {
      names.push_back(name);
      cells.push_back(value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump());
    }
    if (&point == sweep.points.data()) std::cout << format_csv_row(names);
    std::cout << format_csv_row(cells);
  }
}

void print_table(const Sweep& sweep, const std::string& baseline) {
  TextTable table({">" + sweep.x_axis, "series", ">mean ms", ">median ms", ">spread", ">95% CI", ">TFLOP/s",
                   baseline.empty() ? "" : ">relative", "cache", "config"});
  for (const SweepPoint& point : sweep.points) {
    const SampleStatistics ms(point.samples_ms);
    const bool repeated = point.samples_ms.size() > 1;
    const double relative = relative_speed(sweep, point, baseline);
    table.add({point.x, point.series, format_figure(ms.mean), format_figure(ms.median),
               repeated ? absl::StrFormat("%.1f%%", 100 * ms.stddev / ms.mean) : "-",
               repeated ? absl::StrFormat("+-%.1f%%", 100 * ms.margin / ms.mean) : "-",
               format_figure(gflops(point.problem, ms.mean) / 1000),
               relative > 0 ? absl::StrFormat("%.2fx", relative) : "", point.cache,
               absl::StrFormat("%s (%s)", to_string(point.config), point.source)});
  }
  std::cout << printable(sweep.device) << '\n' << table.str();
}

class SweepCommand : public Command {
 public:
  Usage usage() override {
    const auto axis = [&](const std::string& name, const char* help) {
      return Option{"--" + name, help, &lists_[name], "LIST"};
    };
    return {
        "sweep",
        "Time every combination of some sizes, types and settings, and plot them",
        {axis("size", "M, N and K together, such as 512,1024,2048"),
         axis("m", "M, in place of the size"),
         axis("n", "N, in place of the size"),
         axis("k", "K, in place of the size"),
         axis("batch", "The batch; else 1"),
         axis("dtype", "Such as f32,f16; else f32"),
         axis("layout", "NN, NT, TN or TT; else NN"),
         axis("precision", "exact, tf32 or acc=f16; else exact"),
         axis("words", "A problem's other words, such as none,bias+relu,packed,out=f32"),
         axis("threads", "CPU threads; else GEMMDISPATCH_THREADS, else all"),
         axis("strategy", "auto (what the library would run), default (untuned) or a strategy; else auto"),
         axis("cache", "warm or cold; else warm on a CPU and cold on a GPU"),
         {"--device", "cpu, opencl[:N] or cuda[:N]", &device_, "DEVICE"},
         {"--runs", "Samples of each point", &runs_, "N"},
         {"--x",
          "The x axis; else the first that varies",
          &x_axis_,
          "",
          {std::begin(kSweepAxes), std::end(kSweepAxes)}},
         {"--baseline", "Give each speed relative to this series'", &baseline_, "SERIES"},
         {"--csv", "Print the results as CSV", &csv_},
         {"--plot", "Draw them in a .png or .svg file", &plot_, "FILE"},
         {"--y", "What the plot shows", &y_axis_, "", {"tflops", "time"}},
         {"--from", "Take the results that --json saved, and measure nothing", &saved_, "FILE"}}};
  }

  absl::Status run(const CommonOptions& common) override {
    if (csv_ && common.json) return usage_error("give --csv or --json, not both");
    if (runs_ < 1 || runs_ > kMaxRuns)
      return usage_error(absl::StrFormat("--runs must be from 1 to %d", kMaxRuns));
    if (!plot_.empty()) GD_RETURN_IF_ERROR(as_usage(image_format(plot_).status()));
    GD_ASSIGN_OR_RETURN(Sweep sweep, saved_.empty() ? plan() : load());
    if (!baseline_.empty()) {
      const absl::StatusOr<std::string> series = find_series(sweep, baseline_);
      GD_RETURN_IF_ERROR(as_usage(series.status()));
      baseline_ = *series;
    }
    const size_t planned = sweep.points.size();
    if (saved_.empty()) GD_RETURN_IF_ERROR(measure(sweep, common));

    if (!sweep.points.empty()) {
      // The figures took time to measure, so they are out before anything can go wrong with the plot.
      print(sweep, common);
      std::cout.flush();
      if (!plot_.empty())
        GD_RETURN_IF_ERROR(save_chart(sweep_chart(sweep, y_axis_ == "time", baseline_), plot_));
    }
    if (sweep.points.size() == planned) return absl::OkStatus();
    return absl::AbortedError(
        absl::StrFormat("%d of %d points were not measured", planned - sweep.points.size(), planned));
  }

 private:
  SweepAxes axes() const {
    SweepAxes axes;
    for (const auto& [name, list] : lists_) {
      for (const auto value : absl::StrSplit(list, ','))
        if (!list.empty()) axes[name].emplace_back(absl::StripAsciiWhitespace(value));
    }
    return axes;
  }

  absl::StatusOr<Sweep> plan() const {
    absl::StatusOr<Sweep> sweep = plan_sweep(axes(), x_axis_);
    GD_RETURN_IF_ERROR(as_usage(sweep.status()));
    for (const std::string& reason : sweep->skipped) std::cerr << "skipped " << printable(reason) << '\n';
    return sweep;
  }

  absl::StatusOr<Sweep> load() const {
    if (!axes().empty() || !x_axis_.empty()) return usage_error("--from takes its axes from the file");
    return read_saved_sweep(saved_);
  }

  absl::Status measure(Sweep& sweep, const CommonOptions& common) const {
    const absl::StatusOr<DeviceId> id = parse_device_id(device_);
    GD_RETURN_IF_ERROR(as_usage(id.status()));
    GD_ASSIGN_OR_RETURN(const Database database, common.open_if_present());
    const size_t count = sweep.points.size();
    size_t done = 0;
    return measure_sweep(
        sweep, *id, database, runs_, [&](const SweepPoint& point, const absl::Status& status) {
          absl::FPrintF(stderr, "[%d/%d] %s (%s): %s\n", ++done, count, to_string(point.problem),
                        point.series,
                        status.ok() ? format_figure(SampleStatistics(point.samples_ms).mean) + " ms"
                                    : "not measured: " + std::string(status.message()));
        });
  }

  void print(const Sweep& sweep, const CommonOptions& common) const {
    if (csv_) return print_csv(sweep, baseline_);
    if (!common.json) return print_table(sweep, baseline_);
    Json rows = Json::array();
    for (const SweepPoint& point : sweep.points) rows.push_back(to_json(sweep, point, baseline_));
    print_json(rows);
  }

  std::map<std::string, std::string> lists_;  // by axis
  std::string device_ = "cpu";
  int runs_ = 10;
  std::string x_axis_;
  std::string y_axis_ = "tflops";
  std::string baseline_;
  bool csv_ = false;
  std::string plot_;
  std::string saved_;
};

}  // namespace

std::unique_ptr<Command> make_sweep_command() { return std::make_unique<SweepCommand>(); }

}  // namespace gd
