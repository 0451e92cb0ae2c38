#include "report/chart.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/module.h"
#include "core/status.h"
#include "store/file.h"

namespace gd {

absl::StatusOr<ImageFormat> image_format(const std::string& path) {
  if (absl::EndsWithIgnoreCase(path, ".png")) return ImageFormat::kPng;
  if (absl::EndsWithIgnoreCase(path, ".svg")) return ImageFormat::kSvg;
  return absl::InvalidArgumentError(absl::StrCat("the plot's name must end in .png or .svg: ", path));
}

absl::Status save_chart(const Chart& chart, const std::string& path) {
  GD_ASSIGN_OR_RETURN(const ImageFormat format, image_format(path));
  const auto draw = reinterpret_cast<PlotEntry>(module_entry(kPlotModule, kPlotEntry));
  if (draw == nullptr) {
    return absl::FailedPreconditionError(absl::StrCat("plots need a gemmdb built with Cairo: ", dlerror()));
  }
  std::string image;
  if (const char* fault = draw(chart, format, image)) {
    return absl::InternalError(absl::StrCat("cannot draw ", path, ": ", fault));
  }
  return write_file(path, image);
}

}  // namespace gd
