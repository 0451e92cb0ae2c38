// nsight-python's two CSV files: profiled_data, with a row for each run, and processed_data, with their
// means.
#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "core/status.h"
#include "formats/format.h"
#include "formats/trace_gemm.h"
#include "store/csv.h"

namespace gd {
namespace {

const std::initializer_list<std::string_view> kColumns = {"Annotation", "Metric", "Kernel", "GPU"};

// Any other column is a parameter of the user's function.
bool is_known_column(const std::string& name) {
  return CsvRow{.cells = {name}}
      .find({"Annotation",
             "Value",
             "Metric",
             "Kernel",
             "GPU",
             "Host",
             "ComputeClock",
             "MemoryClock",
             "Unit",
             "AvgValue",
             "StdDev",
             "MinValue",
             "MaxValue",
             "NumRuns",
             "CI95_Lower",
             "CI95_Upper",
             "RelativeStdDevPct",
             "StableMeasurement",
             "Normalized",
             "NormalizationValue",
             "Geomean",
             "Transformed",
             "",
             "m",
             "n",
             "k",
             "size",
             "batch",
             "batch_size",
             "dtype"})
      .has_value();
}

bool is_set(std::string_view flag) {
  return !flag.empty() && !absl::EqualsIgnoreCase(std::string(flag), "false");
}

// The user names the columns. What they leave out comes from the user's problem; a lone n or size is a
// square.
absl::StatusOr<Problem> problem_of(const CsvRow& header, const CsvRow& row,
                                   const std::optional<Problem>& given) {
  const auto m = header.find({"m"}), n = header.find({"n", "size"}), k = header.find({"k"});
  const auto dtype = header.find({"dtype"});
  const bool square = n && !m && !k;
  if (!given && !(dtype && (square || (m && n && k)))) {
    return absl::FailedPreconditionError(
        "it lacks the columns m, n and k (or a lone n) or dtype: give --problem for what is missing");
  }
  Problem problem = given.value_or(Problem());
  if (dtype) {
    GD_ASSIGN_OR_RETURN(const DType type, parse_torch_type(row.cell(dtype)));
    if (!given || type != given->a_type)
      problem = make_problem(problem.m, problem.n, problem.k, problem.batch, type);
  }
  const std::pair<std::optional<size_t>, int64_t*> sizes[] = {
      {square ? n : m, &problem.m},
      {n, &problem.n},
      {square ? n : k, &problem.k},
      {header.find({"batch", "batch_size"}), &problem.batch}};
  for (const auto& [column, size] : sizes) {
    if (column && !absl::SimpleAtoi(std::string(row.cell(column)), size))
      return absl::InvalidArgumentError(absl::StrFormat("\"%s\" is not a size", row.cell(column)));
  }
  GD_RETURN_IF_ERROR(validate(problem));
  return problem;
}

class NsightFormat : public Format {
 public:
  bool recognises(std::string_view content) const override { return has_csv_header(content, kColumns); }

  absl::Status read(const ResultFile& file) override {
    std::map<std::string, Measurement> runs;  // a row is one sample
    GD_RETURN_IF_ERROR(
        read_csv_table(file, kColumns, [&](const CsvRow& header, const CsvRow& row) -> absl::Status {
          const auto cell = [&](std::string_view name) { return row.cell(header.find({name})); };
          if (!absl::EqualsIgnoreCase(std::string(cell("Metric")), "gpu__time_duration.sum") ||
              is_set(cell("Transformed")))
            return absl::OkStatus();
          // By default Nsight Compute flushes the caches before each run.
          Measurement run{.device = {"cuda", std::string(cell("GPU"))},
                          .config = {as_name(cell("Annotation"))},
                          .phases = {{"kernel"}},
                          .cold = true,
                          .source = "nsight",
                          .origin = std::string(cell("Kernel"))};
          GD_ASSIGN_OR_RETURN(run.problem, problem_of(header, row, file.problem));
          GD_ASSIGN_OR_RETURN(double ns, parse_time(row.cell(header.find({"Value", "AvgValue"}))));
          if (is_set(cell("Normalized"))) {
            GD_ASSIGN_OR_RETURN(const double unit, parse_time(cell("NormalizationValue")));
            ns *= unit;
          }
          // From the cells as written, since a config's names lose their punctuation.
          std::string key =
              absl::StrFormat("%s\n%s\n%s", run.device.name, to_string(run.problem), cell("Annotation"));
          for (size_t i = 0; i < header.cells.size(); ++i) {
            if (is_known_column(header.cells[i])) continue;
            set_parameter(run.config, header.cells[i], std::string(row.cell(i)));
            absl::StrAppendFormat(&key, "\n%s", row.cell(i));
          }
          runs.try_emplace(key, std::move(run)).first->second.phases[0].samples_ms.push_back(ns / 1e6);
          return absl::OkStatus();
        }));
    for (auto& [key, run] : runs) file.add(std::move(run));
    return runs.empty() ? absl::InvalidArgumentError("no row has a time, the metric gpu__time_duration.sum")
                        : absl::OkStatus();
  }
};

}  // namespace

std::unique_ptr<Format> make_nsight_format() { return std::make_unique<NsightFormat>(); }

}  // namespace gd
