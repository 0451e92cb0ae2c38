#include "tune/workload.h"

#include <algorithm>
#include <filesystem>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "store/csv.h"
#include "store/file.h"

namespace gd {
namespace {

// Fills in the batch and the type where `fields` leaves them out.
absl::StatusOr<Problem> problem_from(std::vector<std::string> fields, std::string_view dtype) {
  if (fields.size() >= 3) {
    fields.resize(std::max<size_t>(fields.size(), 5));
    for (std::string& size : std::span(fields).first(4)) {
      if (size.ends_with(".0")) size.resize(size.size() - 2);  // as pandas writes a column with gaps
      if (size.find(',') == std::string::npos) continue;
      return absl::InvalidArgumentError(absl::StrCat("write the size \"", size, "\" without separators"));
    }
    if (fields[3].empty()) fields[3].push_back('1');
    if (fields[4].empty()) fields[4] = dtype;
    if (fields[4].empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat(fields[0], ",", fields[1], ",", fields[2], ",", fields[3],
                       " names no type: add one, such as f32, or give --dtype"));
    }
    fields.erase(std::remove(fields.begin() + 5, fields.end(), ""), fields.end());
  }
  return parse_problem(absl::StrJoin(fields, ","));
}

absl::StatusOr<char> transpose_letter(std::string_view cell) {
  const std::string text = absl::AsciiStrToLower(std::string(cell));
  bool transposed = text == "t";
  if (text.empty() || text == "n" || absl::SimpleAtob(text, &transposed)) return transposed ? 'T' : 'N';
  return absl::InvalidArgumentError(absl::StrCat("\"", text, "\" is no transpose: write N or T, or 0 or 1"));
}

absl::StatusOr<int64_t> parse_calls(std::string_view cell) {
  double calls = 1;
  if (cell.empty() || (absl::SimpleAtod(std::string(cell), &calls) && calls >= 0 && calls <= kMaxSize))
    return static_cast<int64_t>(calls);
  return absl::InvalidArgumentError(absl::StrCat("\"", std::string(cell), "\" is not a number of calls"));
}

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

  std::optional<size_t> m, n, k, batch, dtype, layout, trans_a, trans_b, words, problem, group, calls;
  size_t width;
};

// A mistyped row of sizes must not pass for a title.
bool holds_sizes(const std::vector<std::string>& fields) {
  return std::count_if(fields.begin(), fields.end(), [](const std::string& field) {
           double size = 0;
           return absl::SimpleAtod(field, &size);
         }) >= 2;
}

}  // namespace

absl::StatusOr<Workload> parse_workload(std::string_view text, std::string_view name,
                                        std::string_view dtype) {
  Workload workload;
  std::optional<Header> header;
  GD_RETURN_IF_ERROR(read_csv(text, name, [&](const CsvRow& row) -> absl::Status {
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
    GD_ASSIGN_OR_RETURN(const Problem problem, problem_from(std::move(fields), dtype));
    GD_ASSIGN_OR_RETURN(const int64_t calls, parse_calls(header ? row.cell(header->calls) : ""));
    workload.push_back({problem, header ? std::string(row.cell(header->group)) : "", calls});
    return absl::OkStatus();
  }));
  if (!workload.empty()) return workload;
  return absl::InvalidArgumentError(
      absl::StrCat(std::string(name), " holds no problem, such as 64,64,64,1,f32"));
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
      GD_ASSIGN_OR_RETURN(const Problem problem, problem_from(absl::StrSplit(argument, ','), dtype));
      workload.push_back({problem});
      continue;
    }
    const absl::StatusOr<Workload> part = read(argument, dtype);
    if (absl::IsNotFound(part.status())) {
      return absl::NotFoundError(argument + " is neither a file nor a problem such as 64,64,64,1,f32");
    }
    if (!part.ok()) return absl::FailedPreconditionError(part.status().message());
    workload.insert(workload.end(), part->begin(), part->end());
  }
  return workload;
}

}  // namespace gd
