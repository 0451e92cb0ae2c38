#include "tune/workload.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/arithmetic.h"
#include "core/status.h"
#include "store/csv.h"
#include "store/file.h"
#include "store/samples.h"
#include "store/whole_number.h"
#include "tune/ranges.h"
#include "tune/shipped_workloads.h"

namespace gd {
namespace {

// Ranges could make a file stand for far more problems than it has room for.
constexpr size_t kMaxItems = 4'000'000;

// Adds `item` for the problem in `fields`, or shares it among the points of its ranges. Fills in the batch
// and the type where they are left out.
absl::Status add_problems(std::vector<std::string> fields, std::string_view dtype, WorkloadItem item,
                          Workload& workload) {
  if (fields.size() >= 3) {
    fields.resize(std::max<size_t>(fields.size(), 5));
    for (std::string& size : std::span(fields).first(4)) {
      size = without_point_zero(size);
      if (size.find(',') == std::string::npos) continue;
      return absl::InvalidArgumentError(absl::StrCat("write the size \"", size, "\" without separators"));
    }
    if (fields[3].empty()) fields[3].push_back('1');
    if (fields[4].empty()) fields[4] = dtype;
    if (fields[4].empty() && parse_dtype(fields[3]).ok()) {
      return absl::InvalidArgumentError(absl::StrCat("the batch comes before the type: write ", fields[0],
                                                     ",", fields[1], ",", fields[2], ",1,", fields[3]));
    }
    if (fields[4].empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat(fields[0], ",", fields[1], ",", fields[2], ",", fields[3],
                       " names no type: add one, such as f32, or give --dtype"));
    }
    fields.erase(std::remove(fields.begin() + 5, fields.end(), ""), fields.end());
  }
  GD_ASSIGN_OR_RETURN(const std::vector<std::string> points, expand_ranges(fields));
  if (workload.size() + points.size() > kMaxItems)
    return absl::InvalidArgumentError(absl::StrCat("more than ", kMaxItems, " problems"));
  item.calls = ceil_div(item.calls, std::ssize(points));
  if (points.size() > 1) item.time_ms = 0;
  for (const std::string& point : points) {
    GD_ASSIGN_OR_RETURN(item.problem, parse_problem(point));
    workload.push_back(item);
  }
  return absl::OkStatus();
}

absl::StatusOr<char> transpose_letter(std::string_view cell) {
  const std::string text = absl::AsciiStrToLower(std::string(cell));
  bool transposed = text == "t";
  if (text.empty() || text == "n" || absl::SimpleAtob(text, &transposed)) return transposed ? 'T' : 'N';
  return absl::InvalidArgumentError(absl::StrCat("\"", text, "\" is no transpose: write N or T, or 0 or 1"));
}

absl::StatusOr<int64_t> parse_count(std::string_view cell, const char* noun) {
  if (cell.size() > 4 && cell[cell.size() - 4] == '.')  // one, or a thousand
    return absl::InvalidArgumentError(absl::StrCat("write \"", std::string(cell), "\" without separators"));
  double count = 1;
  if (cell.empty() || (absl::SimpleAtod(std::string(cell), &count) && count >= 0 && count <= kMaxSize))
    return static_cast<int64_t>(count);
  return absl::InvalidArgumentError(absl::StrCat("\"", std::string(cell), "\" is not a number of ", noun));
}

// A time only steers a campaign, which measures those that it is not told.
double time_or_zero(std::string_view cell) { return std::max(parse_decimal(cell).value_or(0), 0.0); }

struct Header {
  explicit Header(const CsvRow& row)
      : m(row.find({"m"})),
        n(row.find({"n"})),
        k(row.find({"k"})),
        batch(row.find({"b", "batch", "batch_size", "batch_count", "batches"})),
        dtype(row.find({"dtype", "type", "data_type"})),
        layout(row.find({"layout"})),
        trans_a(row.find({"trans_a", "transpose_a", "ta", "a_t"})),
        trans_b(row.find({"trans_b", "transpose_b", "tb", "b_t"})),
        words(row.find({"words"})),
        problem(row.find({"problem"})),
        group(row.find({"class", "set"})),
        calls(row.find({"calls", "count"})),
        time_ms(row.find({"time_ms"})),
        copies(row.find({"copies"})),
        width(row.cells.size()) {}

  bool names_problems() const { return problem || (m && n && k); }

  absl::StatusOr<std::vector<std::string>> fields(const CsvRow& row) const {
    std::vector<std::string> fields;
    if (problem) {
      fields = absl::StrSplit(std::string(row.cell(problem)), ',');
    } else {
      for (const auto& column : {m, n, k, batch, dtype, layout, words}) fields.emplace_back(row.cell(column));
    }
    if (trans_a || trans_b) {
      GD_ASSIGN_OR_RETURN(const char a, transpose_letter(row.cell(trans_a)));
      GD_ASSIGN_OR_RETURN(const char b, transpose_letter(row.cell(trans_b)));
      fields.push_back({a, b});
    }
    // A problem's words run on past the last column.
    for (size_t i = width; i < row.cells.size(); ++i) fields.push_back(row.cells[i]);
    return fields;
  }

  // All but the problem.
  absl::StatusOr<WorkloadItem> item(const CsvRow& row) const {
    WorkloadItem item{.group = std::string(row.cell(group)), .time_ms = time_or_zero(row.cell(time_ms))};
    GD_ASSIGN_OR_RETURN(item.calls, parse_count(row.cell(calls), "calls"));
    GD_ASSIGN_OR_RETURN(item.copies, parse_count(row.cell(copies), "copies"));
    return item;
  }

  std::optional<size_t> m, n, k, batch, dtype, layout, trans_a, trans_b, words, problem;
  std::optional<size_t> group, calls, time_ms, copies;
  size_t width;
};

// A mistyped row of sizes must not pass for a title.
bool holds_sizes(const std::vector<std::string>& fields) {
  return std::count_if(fields.begin(), fields.end(), [](const std::string& field) {
           double size = 0;
           return absl::SimpleAtod(field.substr(0, field.find("..")), &size);
         }) >= 2;
}

// A process that is killed while it records may leave its last line cut inside the problem.
std::string_view without_cut_line(std::string_view text) {
  const std::string_view last = text.substr(text.find_last_of("\r\n") + 1);
  const bool cut = text.starts_with("problem,calls,time_ms\n") && std::ranges::count(last, '"') == 1;
  return cut ? text.substr(0, text.size() - last.size()) : text;
}

}  // namespace

void WorkloadItem::add(const WorkloadItem& more) {
  // Calls with no recorded time are taken to last as long as those with one.
  const int64_t timed = (time_ms > 0 ? calls : 0) + (more.time_ms > 0 ? more.calls : 0);
  calls += more.calls;
  time_ms = timed == 0 ? 0 : (time_ms + more.time_ms) * (static_cast<double>(calls) / timed);
  copies = std::max(copies, more.copies);
}

absl::StatusOr<Workload> parse_workload(std::string_view text, std::string_view name,
                                        std::string_view dtype) {
  Workload workload;
  std::optional<Header> header;
  GD_RETURN_IF_ERROR(read_csv(without_cut_line(text), name, [&](const CsvRow& row) -> absl::Status {
    if (const Header found(row); found.names_problems()) {
      header = found;
      return absl::OkStatus();
    }
    std::vector<std::string> fields = row.cells;
    if (header) {
      GD_ASSIGN_OR_RETURN(fields, header->fields(row));
    } else if (fields.size() == 1) {  // a whole problem in one cell
      fields = absl::StrSplit(row.cells[0], ',');
    }
    if (!header && workload.empty() && !holds_sizes(fields)) {
      const Header partial(row);
      if (!partial.m && !partial.n && !partial.k) return absl::OkStatus();  // a title
      return absl::InvalidArgumentError("a header must name all of M, N and K");
    }
    GD_ASSIGN_OR_RETURN(WorkloadItem item, header ? header->item(row) : WorkloadItem());
    return add_problems(std::move(fields), dtype, std::move(item), workload);
  }));
  if (!workload.empty()) return workload;
  return absl::InvalidArgumentError(
      absl::StrCat(std::string(name), " holds no problem, such as 64,64,64,1,f32"));
}

std::string format_workload(const Workload& workload) {
  const bool timed = std::ranges::any_of(workload, [](const WorkloadItem& item) { return item.time_ms > 0; });
  const bool copied =
      std::ranges::any_of(workload, [](const WorkloadItem& item) { return item.copies != 1; });
  std::string csv = absl::StrCat("problem,calls", timed ? ",time_ms" : "", copied ? ",copies" : "", "\n");
  for (const WorkloadItem& item : workload) {
    std::vector<std::string> cells = {to_string(item.problem), absl::StrCat(item.calls)};
    if (timed) cells.push_back(item.time_ms > 0 ? format_exact(item.time_ms) : "");
    if (copied) cells.push_back(absl::StrCat(item.copies));
    csv += format_csv_row(cells);
  }
  return csv;
}

absl::StatusOr<Workload> read_workload_csv(const std::string& path, std::string_view dtype) {
  GD_ASSIGN_OR_RETURN(const std::string text, read_file(path, kMaxWorkloadBytes));
  return parse_workload(text, path, dtype);
}

absl::StatusOr<Workload> read_workload(std::span<const std::string> arguments, std::string_view dtype,
                                       const WorkloadReader& read) {
  if (!dtype.empty()) GD_RETURN_IF_ERROR(parse_dtype(dtype).status());
  Workload workload;
  for (const std::string& argument : arguments) {
    std::error_code ignored;
    if (argument.find(',') != std::string::npos && !std::filesystem::exists(argument, ignored)) {
      GD_RETURN_IF_ERROR(add_problems(absl::StrSplit(argument, ','), dtype, {}, workload));
      continue;
    }
    absl::StatusOr<Workload> part = absl::NotFoundError("");
    // A folder named for a model is common, and is no workload.
    if (const auto file = std::filesystem::status(argument, ignored); !exists(file) || is_directory(file))
      part = shipped_workload(argument, dtype);
    if (absl::IsNotFound(part.status())) part = read(argument, dtype);
    if (absl::IsNotFound(part.status())) {
      return absl::NotFoundError(absl::StrCat(
          argument,
          " is neither a file nor a problem such as 64,64,64,1,f32, nor one of the shipped workloads: ",
          shipped_workload_names()));
    }
    if (!part.ok()) return absl::FailedPreconditionError(part.status().message());
    workload.insert(workload.end(), part->begin(), part->end());
  }
  return workload;
}

}  // namespace gd
