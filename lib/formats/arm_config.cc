#include "formats/arm_config.h"

#include <algorithm>
#include <initializer_list>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/status.h"

namespace gd {
namespace {

using enum ArmField::Kind;

constexpr ArmField kNative[] = {{"m0", kBlock}, {"n0", kBlock}, {"k0", kBlock}};
constexpr ArmField kReshapedOnlyRhs[] = {{"m0", kBlock},
                                         {"n0", kBlock},
                                         {"k0", kBlock},
                                         {"h0", kGroup},
                                         {"interleave_rhs", kFlag},
                                         {"transpose_rhs", kFlag},
                                         {kArmImageFlag, kFlag}};
constexpr ArmField kReshaped[] = {{"m0", kBlock},
                                  {"n0", kBlock},
                                  {"k0", kBlock},
                                  {"v0", kGroup},
                                  {"h0", kGroup},
                                  {"interleave_lhs", kFlag},
                                  {"interleave_rhs", kFlag},
                                  {"transpose_rhs", kFlag},
                                  {kArmImageFlag, kFlag}};

absl::Status require_one_of(const Config& config, std::string_view name,
                            std::initializer_list<int64_t> values, std::string_view when = "") {
  if (std::ranges::count(values, config.get(name)) > 0) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat("invalid config: %s is %d, but must be one of %s%s", name,
                                                    config.get(name), absl::StrJoin(values, ", "), when));
}

absl::Status require_at_least(const Config& config, std::string_view name, int64_t least) {
  if (config.get(name, least) >= least) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("invalid config: %s is %d, but must be at least %d", name, config.get(name), least));
}

absl::Status check_tile_rows(const Config& config) {
  if (config.strategy != "Reshaped") return require_one_of(config, "m0", {1, 2, 3, 4, 5, 6, 7, 8});
  if (config.get("transpose_rhs") != 0) return require_one_of(config, "m0", {2, 3, 4, 5, 6, 7, 8});
  return require_one_of(config, "m0", {2, 3, 4, 8}, " when the LHS is transposed");
}

}  // namespace

std::span<const ArmField> arm_fields(std::string_view strategy) {
  if (strategy == "Native") return kNative;
  if (strategy == "ReshapedOnlyRHS") return kReshapedOnlyRhs;
  if (strategy == "Reshaped") return kReshaped;
  return {};
}

absl::Status check_arm_config(const Config& config, bool allow_h0_zero) {
  GD_RETURN_IF_ERROR(check_tile_rows(config));
  for (const std::string_view name : {"n0", "k0"}) {
    GD_RETURN_IF_ERROR(config.get(kArmImageFlag) != 0
                           ? require_one_of(config, name, {4, 8, 16}, " for an image")
                           : require_one_of(config, name, {2, 3, 4, 8, 16}));
  }
  GD_RETURN_IF_ERROR(require_at_least(config, "v0", 1));
  return require_at_least(config, "h0", allow_h0_zero ? 0 : 1);
}

}  // namespace gd
