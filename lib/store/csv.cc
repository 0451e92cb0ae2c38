#include "store/csv.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "store/file.h"

namespace gd {
namespace {

// Excel's way to name the separator, on the first line.
constexpr std::string_view kSeparatorHint = "sep=";
constexpr size_t kMaxColumns = 16384;  // as in Excel
constexpr std::array kSpreadsheetErrors = {"#DIV/0!", "#N/A",  "#NAME?", "#NULL!",
                                           "#NUM!",   "#REF!", "#VALUE!"};

bool needs_apostrophe(std::string_view text) { return text.find_first_of("=+-@\t\r'") == 0; }

// Splits text into rows, by RFC 4180 with blanks allowed around a cell.
class Scanner {
 public:
  Scanner(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  bool done() const { return rest_.empty(); }

  // Keeps empty cells. A comment has none.
  absl::Status scan(CsvRow& row) {
    row.line = line_;
    row.cells.clear();
    if (at_comment()) {
      take_until("\r\n");
    } else {
      do {
        if (row.cells.size() == kMaxColumns) {
          return absl::InvalidArgumentError(absl::StrFormat("more than %d columns", kMaxColumns));
        }
        if (!scan_cell(row.cells.emplace_back()))
          return absl::InvalidArgumentError("a quotation mark is never closed");
      } while (skip(separator_));
    }
    skip('\r');
    skip('\n');
    ++line_;
    return absl::OkStatus();
  }

 private:
  // A row may also begin with a spreadsheet's error, or a header with the column of row numbers.
  bool at_comment() const {
    if (!rest_.starts_with('#')) return false;
    if (rest_.size() > 2 && rest_[1] == separator_ && absl::ascii_isalpha(rest_[2])) return false;
    return std::ranges::none_of(kSpreadsheetErrors,
                                [&](const char* error) { return rest_.starts_with(error); });
  }

  bool scan_cell(std::string& cell) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(separator_ == '\t' ? " " : " \t"), rest_.size()));
    if (skip('"')) {
      for (;;) {
        cell += take_until("\"");
        if (!skip('"')) return false;
        if (!skip('"')) break;
        cell += '"';
      }
      line_ += std::ranges::count(cell, '\n');
    }
    const std::array<char, 3> ends = {separator_, '\r', '\n'};
    cell += take_until({ends.data(), ends.size()});
    absl::StripAsciiWhitespace(&cell);
    if (cell.starts_with('\'') && needs_apostrophe(std::string_view(cell).substr(1))) cell.erase(0, 1);
    return true;
  }

  bool skip(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view take_until(std::string_view ends) {
    const auto end = std::find_first_of(rest_.begin(), rest_.end(), ends.begin(), ends.end());
    const std::string_view taken(rest_.begin(), end);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
  char separator_;
  int64_t line_ = 1;
};

// Whether the separator stands outside quotation marks, between two cells. A tab after a comma is padding.
bool splits(absl::string_view line, char separator) {
  bool quoted = false;
  for (size_t i = 1; i < line.size(); ++i) {
    quoted ^= line[i - 1] == '"';
    if (!quoted && line[i] == separator && line[i - 1] != ',') return true;
  }
  return false;
}

// The separator that splits most of the first lines. Commas come last, since a problem or a decimal
// comma puts them inside the cells of files that use another.
char find_separator(std::string_view text) {
  constexpr size_t kLinesToSample = 32;
  std::vector<absl::string_view> lines;
  for (const absl::string_view line : absl::StrSplit(absl::string_view(text.data(), text.size()),
                                                     absl::ByAnyChar("\r\n"), absl::SkipWhitespace())) {
    if (line[0] != '#') lines.push_back(absl::StripAsciiWhitespace(line));
    if (lines.size() == kLinesToSample) break;
  }
  const auto lines_split_by = [&](char separator) {
    return std::ranges::count_if(lines, [&](absl::string_view line) { return splits(line, separator); });
  };
  for (const char separator : {';', '\t', '|'}) {
    if (2 * lines_split_by(separator) > lines_split_by(',')) return separator;
  }
  return ',';
}

std::string fold_name(std::string_view name) {
  std::string folded;
  for (const char c : name) {
    if (c != ' ' && c != '_' && c != '-') folded += absl::ascii_tolower(c);
  }
  return folded;
}

}  // namespace

std::string_view CsvRow::cell(std::optional<size_t> column) const {
  return column && *column < cells.size() ? std::string_view(cells[*column]) : std::string_view();
}

std::optional<size_t> CsvRow::find(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(cells, fold_name(name), fold_name);
    if (found != cells.end()) return found - cells.begin();
  }
  return std::nullopt;
}

absl::Status read_csv(std::string_view text, std::string_view name,
                      const std::function<absl::Status(const CsvRow&)>& visit) {
  if (text.find('\0') != std::string_view::npos) {
    return absl::InvalidArgumentError(absl::StrFormat("%s: not UTF-8 text; save it as CSV UTF-8", name));
  }
  text = without_byte_order_mark(text);
  const bool hinted = text.starts_with(kSeparatorHint) && text.size() > kSeparatorHint.size();

  Scanner scanner(text, hinted ? text[kSeparatorHint.size()] : find_separator(text));
  for (CsvRow row; !scanner.done();) {
    absl::Status status = scanner.scan(row);
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (status.ok() && !row.cells.empty() && !(hinted && row.line == 1)) status = visit(row);
    if (!status.ok()) return {status.code(), absl::StrFormat("%s:%d: %s", name, row.line, status.message())};
  }
  return absl::OkStatus();
}

std::optional<double> parse_decimal(std::string_view cell) {
  std::string text(cell);
  std::ranges::replace(text, ',', '.');
  double value = 0;
  return absl::SimpleAtod(text, &value) && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::string format_csv_row(std::span<const std::string> cells) {
  std::string line;
  for (const std::string& cell : cells) {
    if (&cell != cells.data()) line += ',';
    const std::string text = needs_apostrophe(cell) ? "'" + cell : cell;
    const bool plain = text.find_first_of(",;|#\"\t\r\n") == std::string::npos;
    line += plain ? text : '"' + absl::StrReplaceAll(text, {{"\"", "\"\""}}) + '"';
  }
  return line + '\n';
}

}  // namespace gd
