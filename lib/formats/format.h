// What `gemmdb import` needs to know about another tuner's result files. A new format is one file that
// defines a Format, and its line in import.cc.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/measurement.h"

namespace gd {

struct CsvRow;

struct ResultFile {
  std::string_view content;
  std::optional<Problem> problem;  // the user's, for a file that lacks one
  // Takes one run. The importer sets `statistic` and `time_ms` from the samples, and may replace the device,
  // whose name is empty if the file gives none.
  std::function<void(Measurement)> add;
  // Reports a part of the file that cannot be used, while the rest can.
  std::function<void(std::string reason)> skip;
};

class Format {
 public:
  virtual ~Format() = default;

  // Whether a file so named is meant as a result, so that an empty or broken one must be reported.
  virtual bool claims_name(std::string_view /*path*/) const { return false; }
  virtual bool recognises(std::string_view content) const = 0;
  // Whether its files may pass 16 MiB. They must then be recognised by their first MiB.
  virtual bool has_large_files() const { return false; }
  // An error says why the file holds no usable run.
  virtual absl::Status read(const ResultFile& file) = 0;
};

std::unique_ptr<Format> make_arm_format();
std::unique_ptr<Format> make_clblast_format();
std::unique_ptr<Format> make_kernel_tuner_format();
std::unique_ptr<Format> make_nsight_format();
std::unique_ptr<Format> make_onnx2code_format();
std::unique_ptr<Format> make_tunableop_format();
std::unique_ptr<Format> make_winners_format();
std::unique_ptr<Format> make_xgemm_table_format();

// ---- For the formats

// A file's names are copied into each of its runs, so without limits a small file could fill any memory.
inline constexpr size_t kMaxNameBytes = 1024;
inline constexpr size_t kMaxParameters = 256;
// `what` begins the error's message.
absl::Status check_name(std::string_view what, std::string_view name);

// A Config holds names and integers, so other text becomes a name: `torch.mm` is `torch_mm`.
std::string as_name(std::string_view text);
// A value that is no integer joins the name: `method_fast=1`.
void set_parameter(Config& config, std::string_view name, const std::string& value);

// A positive number, with a decimal point or comma.
absl::StatusOr<double> parse_time(std::string_view cell);

// Whether one of the first rows has all these columns.
bool has_csv_header(std::string_view content, std::initializer_list<std::string_view> columns);
// Visits the rows under that header. One that the visitor refuses is skipped, and named by its line, unless
// the error is FailedPrecondition, which refuses the file.
absl::Status read_csv_table(
    const ResultFile& file, std::initializer_list<std::string_view> columns,
    const std::function<absl::Status(const CsvRow& header, const CsvRow& row)>& visit);

}  // namespace gd
