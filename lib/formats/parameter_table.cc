// CSV with a column for each integer parameter and one for the milliseconds: onnx2code's tiling search, and
// Kernel Tuner's tables of CLBlast's Xgemm.
#include "absl/strings/str_format.h"
#include "core/status.h"
#include "formats/format.h"
#include "store/csv.h"

namespace gd {
namespace {

struct Dialect {
  std::initializer_list<std::string_view> columns;  // that tell its header
  std::initializer_list<std::string_view> other_parameters;
  const char* source;
  const char* backend;
  const char* strategy;
  const char* usual_problem;
};

// Its loops are those of BLIS, as are our Reshaped's, so the tuner can try its block sizes.
const Dialect kOnnx2code = {
    {"nc", "kc", "mc", "mr", "nr", "mv", "nu"}, {}, "onnx2code", "cpu", "Reshaped", "512,512,512,1,f32"};
const Dialect kXgemm = {
    {"MWG", "NWG", "MDIMC", "NDIMC"},
    {"KWG", "KWI", "MDIMA", "NDIMB", "VWM", "VWN", "STRM", "STRN", "SA", "SB", "KREG", "GEMMK", "PRECISION"},
    "kernel_tuner",
    "opencl",
    "Xgemm",
    "4096,4096,4096,1,f32"};

class ParameterTable : public Format {
 public:
  explicit ParameterTable(const Dialect& dialect) : dialect_(dialect) {}

  bool recognises(std::string_view content) const override {
    return has_csv_header(content, dialect_.columns);
  }

  absl::Status read(const ResultFile& file) override {
    if (!file.problem) {
      return absl::InvalidArgumentError(
          absl::StrFormat("it names no shape and no device: give --problem, such as %s, and --device",
                          dialect_.usual_problem));
    }
    return read_csv_table(
        file, dialect_.columns, [&](const CsvRow& header, const CsvRow& row) -> absl::Status {
          const std::optional<size_t> time = header.find({"time", "time_ms"});
          if (!time) return absl::FailedPreconditionError("no column is named time");
          Config config{dialect_.strategy};
          for (const auto& names : {dialect_.columns, dialect_.other_parameters}) {
            for (const std::string_view name : names) {
              const std::optional<size_t> column = header.find({name});
              if (!column) continue;
              set_parameter(config, name, std::string(row.cell(column)));
              if (config.get(name, -1) < 0)
                return absl::InvalidArgumentError(
                    absl::StrFormat("%s is \"%s\", not a whole number", name, row.cell(column)));
            }
          }
          GD_ASSIGN_OR_RETURN(const double ms, parse_time(row.cell(time)));
          file.add({.device = {dialect_.backend},
                    .problem = *file.problem,
                    .config = std::move(config),
                    .phases = {{"kernel", {ms}}},
                    .source = dialect_.source});
          return absl::OkStatus();
        });
  }

 private:
  const Dialect& dialect_;
};

}  // namespace

std::unique_ptr<Format> make_onnx2code_format() { return std::make_unique<ParameterTable>(kOnnx2code); }
std::unique_ptr<Format> make_xgemm_table_format() { return std::make_unique<ParameterTable>(kXgemm); }

}  // namespace gd
