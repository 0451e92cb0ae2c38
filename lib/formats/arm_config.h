// The strategies of the Arm Compute Library's GEMM tuner, and their parameters.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "core/config.h"

namespace gd {

inline constexpr char kArmSource[] = "arm";
inline constexpr std::string_view kArmImageFlag = "export_to_cl_image_rhs";

struct ArmField {
  enum class Kind : uint8_t { kBlock, kGroup, kFlag };
  std::string_view name;
  Kind kind;
};

// In the order of ARM's command lines and output files. None if the strategy is not ARM's.
std::span<const ArmField> arm_fields(std::string_view strategy);

// ARM's binaries let through values that their kernels cannot run, and then report a time all the same.
absl::Status check_arm_config(const Config& config, bool allow_h0_zero);

}  // namespace gd
