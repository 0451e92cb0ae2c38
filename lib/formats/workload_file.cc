#include "formats/workload_file.h"

#include <unordered_map>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/status.h"
#include "formats/calls.h"
#include "formats/trace.h"
#include "report/text_table.h"
#include "store/csv.h"

namespace gd {
namespace {

constexpr size_t kMaxLoggedProblems = 1'000'000;

// Counts as it goes, so that a log of any length takes the memory of its distinct problems.
class Tally {
 public:
  void add(const WorkloadItem& item) {
    const auto [entry, added] = places_.try_emplace(to_string(item.problem), items.size());
    if (added) {
      items.push_back(item);
    } else {
      items[entry->second].add(item);
    }
  }

  void add(const absl::StatusOr<Problem>& call, int64_t line) {
    if (call.ok()) return add({*call});
    leave_out(1, absl::StrFormat("line %d: %s", line, call.status().message()));
  }

  void leave_out(int64_t calls, const std::string& cause) {
    if (left_out == 0) first_cause = cause;
    left_out += calls;
  }

  bool empty() const { return items.empty() && left_out == 0; }

  Workload items;
  int64_t left_out = 0;
  std::string first_cause;

 private:
  std::unordered_map<std::string, size_t> places_;
};

bool is_trace(std::string_view head) {
  const size_t start = head.find_first_not_of(" \t\r\n");
  return start != head.npos && (head[start] == '{' || head[start] == '[') &&
         (head.find("\"traceEvents\"") != head.npos || head.find("\"ph\"") != head.npos);
}

absl::Status tally_trace(InputFile& file, Tally& tally) {
  GD_ASSIGN_OR_RETURN(const Profile profile, read_trace(file));
  for (const GemmRow& row : profile.gemms) {
    if (row.problem) {
      tally.add({.problem = *row.problem, .calls = row.times.calls});
    } else {
      tally.leave_out(row.times.calls,
                      row.op + " has no known shape or type: profile with record_shapes=True");
    }
  }
  return absl::OkStatus();
}

// A log is mixed with its program's output, so only the end can show that a file is none. Gives its text
// then.
absl::StatusOr<std::string> tally_log(InputFile& file, Tally& tally) {
  std::string text;
  size_t start = 0;  // of the line in hand
  int64_t number = 0;
  const auto read_line = [&](size_t end) {
    const std::string_view line = std::string_view(text).substr(start, end - start);
    ++number;
    for (const auto read : {read_mkl_line, read_onednn_line, read_cublaslt_line}) {
      if (const LoggedCall call = read(line)) tally.add(*call, number);
    }
    start = end + 1;
  };
  for (; !file.piece().empty(); file.advance()) {
    const size_t unseen = text.size();
    text += file.piece();
    for (size_t end = text.find('\n', unseen); end != text.npos; end = text.find('\n', start)) read_line(end);
    if (tally.items.size() > kMaxLoggedProblems) {
      return absl::OutOfRangeError(absl::StrFormat("%s has more than the limit of %d distinct problems",
                                                   file.path(), kMaxLoggedProblems));
    }
    if (!tally.empty()) text.erase(0, std::exchange(start, 0));
    if (text.size() > kMaxWorkloadBytes) {
      return absl::OutOfRangeError(
          absl::StrFormat("%s: larger than the limit of %d MiB, and not a trace or a log", file.path(),
                          kMaxWorkloadBytes >> 20));
    }
  }
  GD_RETURN_IF_ERROR(file.status());
  read_line(text.size());
  return text;
}

absl::Status tally_tunableop(std::string_view text, std::string_view path, Tally& tally) {
  return read_csv(text, path, [&](const CsvRow& row) {
    if (is_tunableop_signature(row.cells[0]))
      tally.add(tunableop_problem(row.cells[0], row.cell(1)), row.line);
    return absl::OkStatus();
  });
}

}  // namespace

WorkloadReader any_workload_file(std::function<void(const std::string&)> warn) {
  return
      [warn = std::move(warn)](const std::string& path, std::string_view dtype) -> absl::StatusOr<Workload> {
        GD_ASSIGN_OR_RETURN(InputFile file, InputFile::open(path));
        Tally tally;
        if (is_trace(file.piece())) {
          GD_RETURN_IF_ERROR(tally_trace(file, tally));
        } else {
          GD_ASSIGN_OR_RETURN(const std::string text, tally_log(file, tally));
          if (tally.empty() && text.find("TunableOp_") != text.npos)
            GD_RETURN_IF_ERROR(tally_tunableop(text, path, tally));
          if (tally.empty()) return parse_workload(text, path, dtype);
        }
        if (tally.items.empty()) {
          return absl::InvalidArgumentError(absl::StrFormat("%s holds no usable GEMM%s%s", path,
                                                            tally.empty() ? "" : ": ", tally.first_cause));
        }
        if (tally.left_out > 0)
          warn(absl::StrFormat("%s: left out %s (%s)", path, count_of(tally.left_out, "call"),
                               tally.first_cause));
        return std::move(tally.items);
      };
}

Workload merge_workload(const Workload& workload) {
  Tally tally;
  for (const WorkloadItem& item : workload) tally.add(item);
  return std::move(tally.items);
}

}  // namespace gd
