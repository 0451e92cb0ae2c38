// The launches that make up one call: plain data, which driver/ compiles and enqueues.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/opencl/kernels/arguments.h"
#include "backends/opencl/planning/tiling.h"

namespace gd::opencl {

// What a kernel's parameter is bound to. The first six are the call's operands.
enum class Memory : uint8_t { kA, kB, kC, kBias, kRowScale, kColumnScale, kWorkspace, kImage, kNone };
inline constexpr size_t kOperandCount = 6;

struct Launch {
  std::string kernel;   // its name, and that of its file in kernels/
  std::string options;  // for the compiler
  // In the order of the kernel's parameters. The offsets in `arguments` count from the start of each.
  std::array<Memory, kOperandCount> memory = {Memory::kNone, Memory::kNone, Memory::kNone,
                                              Memory::kNone, Memory::kNone, Memory::kNone};
  Arguments arguments{};
  DType scalar_type = DType::kF32;  // of alpha and beta. A launch that does not write C gets 1 and 0.
  std::array<size_t, 3> local = {1, 1, 1};
  size_t groups = 0;
};

// The reshaped B, as an image of four elements to a pixel.
struct ImageShape {
  DType type = DType::kF32;
  size_t width = 0;  // 0 if there is none
  size_t height = 0;

  friend bool operator==(const ImageShape&, const ImageShape&) = default;
};

struct Recipe {
  std::vector<Launch> launches;
  std::array<size_t, kOperandCount> operand_bytes{};  // from the first byte to the last; 0 if it is unused
  size_t workspace_bytes = 0;
  ImageShape image;  // filled from the start of the workspace, before the launch that reads it
};

// Refuses a tiling that exceeds one of the device's limits.
absl::StatusOr<Recipe> make_recipe(const Call& call, const Tiling& tiling);

// Makes packed weights: B is the source, and C the result.
absl::StatusOr<Recipe> make_packing_recipe(const Call& call);

}  // namespace gd::opencl
