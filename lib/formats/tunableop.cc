// PyTorch's TunableOp files: `GemmTunableOp_Half_TN,tn_32000_64_8192_ld_8192_8192_32000,SOLUTION,MS`.
#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "formats/calls.h"
#include "formats/format.h"
#include "formats/trace_gemm.h"
#include "store/csv.h"

namespace gd {
namespace {

using Words = std::vector<std::string>;

// Gemm_Rocblas_-5 is `Gemm_Rocblas id=-5`, and Gemm_Cublaslt_id_6_tile_20 is `Gemm_Cublaslt id=6 tile=20`.
Config solution_config(std::string_view solution) {
  Words name;
  Config config;
  for (const std::string& word : Words(absl::StrSplit(std::string(solution), '_'))) {
    int64_t value = 0;
    const bool is_number = !name.empty() && absl::SimpleAtoi(word, &value);
    if (is_number && name.size() > 1 && absl::ascii_islower(name.back()[0])) {
      config.params[as_name(name.back())] = value;
      name.pop_back();
    } else if (!is_number || !config.params.emplace("id", value).second) {
      name.push_back(word);
    }
  }
  config.strategy = as_name(absl::StrJoin(name, "_"));
  return config;
}

class TunableOpFormat : public Format {
 public:
  bool recognises(std::string_view content) const override {
    return !content.starts_with('{') && content.substr(0, 4096).find("TunableOp_") != content.npos;
  }

  absl::Status read(const ResultFile& file) override {
    std::map<std::string, std::string> validators;
    std::vector<Measurement> runs;
    GD_RETURN_IF_ERROR(read_csv(file.content, "line", [&](const CsvRow& row) {
      if (row.cells[0] == "Validator") validators[std::string(row.cell(1))] = row.cell(2);
      if (!is_tunableop_signature(row.cells[0]) || row.cells.size() == 2) return absl::OkStatus();
      const absl::StatusOr<Problem> problem = tunableop_problem(row.cells[0], row.cell(1));
      const absl::StatusOr<double> ms = problem.ok() ? parse_time(row.cell(3)) : problem.status();
      if (ms.ok()) {
        runs.push_back({.problem = *problem,
                        .config = solution_config(row.cell(2)),
                        .phases = {{"kernel", {*ms}}},
                        .source = "tunableop"});
      } else {
        file.skip(absl::StrFormat("line %d: %s", row.line, ms.status().message()));
      }
      return absl::OkStatus();
    }));
    if (runs.empty())
      return absl::InvalidArgumentError(
          "it has no times: give its shapes to `gemmdb tune` or `gemmdb workload`");

    // A solution's number holds only for these versions.
    const std::string version = absl::StrJoin(validators, " ", absl::PairFormatter("="));
    GD_RETURN_IF_ERROR(check_name("the list of validators", version));
    const std::string &amd = validators["GCN_ARCH_NAME"], &nvidia = validators["CUDA_DEVICE"];
    const Device device = amd.empty() ? Device{"cuda", nvidia.substr(nvidia.find(':') + 1)}
                                      : Device{"hip", amd.substr(0, amd.find(':'))};
    for (Measurement& run : runs) {
      run.device = device;
      run.version = version;
      file.add(std::move(run));
    }
    return absl::OkStatus();
  }
};

}  // namespace

bool is_tunableop_signature(std::string_view cell) {
  return cell.find("TunableOp_") != cell.npos && cell.find(' ') == cell.npos;
}

absl::StatusOr<Problem> tunableop_problem(std::string_view op, std::string_view parameters) {
  // The operator, one type or three, and the layout. An 8-bit float's name has an underscore of its own.
  Words names = absl::StrSplit(absl::StrReplaceAll(std::string(op), {{"Float8_", "f8"}}), '_');
  const Words words = absl::StrSplit(absl::AsciiStrToLower(std::string(parameters)), '_');
  if ((names.size() != 3 && names.size() != 5) || words.size() < 4 || words[0].size() != 2)
    return absl::InvalidArgumentError(absl::StrFormat("%s,%s is not a GEMM's signature", op, parameters));
  std::vector<DType> types;
  for (const std::string& name : std::span(names).subspan(1, names.size() - 2)) {
    GD_ASSIGN_OR_RETURN(types.emplace_back(),
                        parse_torch_type(absl::StrReplaceAll(name, {{"f8", "Float8_"}})));
  }
  const auto after = [&](const char* key, const Words& absent) {
    const auto at = std::ranges::find(words, key);
    return words.end() - at > std::ssize(absent) ? Words(at + 1, at + 1 + absent.size()) : absent;
  };
  GD_ASSIGN_OR_RETURN(const auto sizes, parse_numbers(std::span(words).subspan(1, 3)));
  GD_ASSIGN_OR_RETURN(const auto batch, parse_numbers(after("b", {"1"})));
  GD_ASSIGN_OR_RETURN(const auto ld, parse_numbers(after("ld", {"0", "0", "0"})));

  Problem call = make_problem(sizes[0], sizes[1], sizes[2], batch[0], types[0]);
  if (types.size() == 3) {
    call.b_type = types[1];
    call.out_type = types[2];
    call.row_scale = call.column_scale = after("rw", {"0"})[0] == "1";
  }
  call.trans_a = words[0][0] != 'n';
  call.trans_b = words[0][1] != 'n';
  if (absl::StrContains(names[0], "AndBias") || after("bias", {"none"})[0] != "none") call.bias = Bias::kRow;
  return from_column_major(call, {ld[0], ld[1], ld[2], -1, -1, -1});
}

std::unique_ptr<Format> make_tunableop_format() { return std::make_unique<TunableOpFormat>(); }

}  // namespace gd
