#include "backends/cuda/method.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace gd::cuda {

absl::Status Method::check_parameters(const Config& config) const {
  const std::vector<Parameter> listed = parameters();
  for (const auto& [name, values] : listed) {
    if (std::find(values.begin(), values.end(), config.get(name, -1)) == values.end()) {
      return absl::InvalidArgumentError(absl::StrCat(name, " must be one of ", absl::StrJoin(values, ", ")));
    }
  }
  if (config.params.size() != listed.size()) {
    return absl::InvalidArgumentError("it has a parameter that " + name_ + " does not know");
  }
  return absl::OkStatus();
}

}  // namespace gd::cuda
