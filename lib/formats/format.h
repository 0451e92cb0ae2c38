// What `gemmdb import` needs to know about another tuner's result files.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/measurement.h"

namespace gd {

class Format {
 public:
  virtual ~Format() = default;

  // Whether a file so named is meant as a result, so that an empty or broken one must be reported.
  virtual bool claims_name(std::string_view path) const = 0;
  virtual bool recognises(std::string_view content) const = 0;
  // The runs in one file, or why it holds no usable one. The importer sets `statistic` and `time_ms` from
  // the samples, and may replace the device, whose name is empty if the file gives none.
  virtual absl::StatusOr<std::vector<Measurement>> read(std::string_view content) = 0;
};

std::unique_ptr<Format> make_arm_format();

}  // namespace gd
