#include "backends/opencl/planning/tiling.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "absl/strings/str_cat.h"
#include "core/arithmetic.h"
#include "core/status.h"

namespace gd::opencl {
namespace {

using enum Method;

constexpr const char* kMethodNames[] = {"Native",  "ReshapedOnlyRHS", "Reshaped", "SplitK",
                                        "FewRows", "LocalTiled",      "Scale"};

// Sizes are 32-bit in the kernels, with room to round up to a work-group's tiles.
constexpr int64_t kMaxKernelSize = (int64_t{1} << 31) - (1 << 24);

template <typename... Methods>
constexpr unsigned set_of(Methods... methods) {
  return ((1U << static_cast<int>(methods)) | ...);
}
constexpr unsigned kReshapingB = set_of(kReshapedOnlyRhs, kReshaped);
constexpr unsigned kDirect = set_of(kNative, kSplitK) | kReshapingB;
constexpr unsigned kMultiplying = kDirect | set_of(kFewRows, kLocalTiled);

enum class Kind : uint8_t {
  kRequired,
  kLayoutOfB,  // required, but packed weights have settled it
  kOptional,
};

struct Field {
  const char* name;
  int Tiling::*member;
  unsigned methods;
  Kind kind;
  int least;
  int most;
  std::initializer_list<int64_t> on_cpu;
  std::initializer_list<int64_t> on_gpu;

  bool belongs_to(const Call& call, Method method) const {
    return (methods & set_of(method)) != 0 && !(kind == Kind::kLayoutOfB && call.problem.packed);
  }
};

constexpr int kAny = std::numeric_limits<int>::max();

// A CPU runs a work-group's items one after another, so larger groups would only cost compilations.
// clang-format off
const Field kFields[] = {
  {"m0", &Tiling::m0, kMultiplying, Kind::kRequired, 1, 32,
   {1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16}, {1, 2, 3, 4, 5, 6, 8, 16}},
  {"n0", &Tiling::n0, kMultiplying, Kind::kRequired, 1, 256,
   {1, 2, 3, 4, 6, 8, 16, 24, 32, 48, 64, 96, 128}, {1, 2, 3, 4, 8, 16}},
  {"k0", &Tiling::k0, kMultiplying, Kind::kRequired, 1, 32, {1, 2, 3, 4, 8, 16}, {1, 2, 3, 4, 8, 16, 32}},
  {"v0", &Tiling::v0, set_of(kReshaped), Kind::kRequired, 1, kAny, {1, 2}, {1, 2, 4, 8, 16}},
  {"h0", &Tiling::h0, kReshapingB, Kind::kLayoutOfB, 0, kAny, {1, 2}, {1, 2, 4, 8, 16, 32, 64}},
  {"interleave_lhs", &Tiling::interleave_lhs, set_of(kReshaped), Kind::kRequired, 0, 1, {0}, {0, 1}},
  {"interleave_rhs", &Tiling::interleave_rhs, kReshapingB, Kind::kLayoutOfB, 0, 1, {0}, {0, 1}},
  {"transpose_rhs", &Tiling::transpose_rhs, kReshapingB, Kind::kLayoutOfB, 0, 1, {0}, {0, 1}},
  {"export_to_cl_image_rhs", &Tiling::export_to_cl_image_rhs, kReshapingB, Kind::kOptional, 0, 1, {0}, {0, 1}},
  {"splits", &Tiling::splits, set_of(kSplitK, kFewRows, kLocalTiled), Kind::kRequired, 1, 4096,
   {1, 2, 4, 8, 16, 32, 64, 128, 256}, {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024}},
  {"wg_m", &Tiling::wg_m, kDirect | set_of(kLocalTiled), Kind::kOptional, 1, 1024, {1}, {1, 2, 4, 8, 16, 32, 64}},
  {"wg_n", &Tiling::wg_n, kMultiplying, Kind::kOptional, 1, 1024, {1}, {1, 2, 4, 8, 16, 32, 64, 128}},
  {"wg_k", &Tiling::wg_k, set_of(kSplitK, kFewRows), Kind::kOptional, 1, 1024, {1}, {1, 4, 8, 16, 32, 64, 128}},
  {"wg_batch", &Tiling::wg_batch, kDirect, Kind::kOptional, 1, 1024, {1}, {1, 2, 4, 8, 16, 32, 64}},
  {"rows_first", &Tiling::rows_first, kMultiplying, Kind::kOptional, 0, 1, {0, 1}, {0, 1}},
};
// clang-format on

template <typename... Parts>
absl::Status refuse(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

bool is_power_of_two(int value) { return std::has_single_bit(static_cast<unsigned>(value)); }

// The compilers' time grows with the unrolled tile, and a driver cannot be interrupted.
absl::Status check_tile(const Call& call, const Tiling& t) {
  const int width = t.method == kFewRows ? 1 : vector_width(t.n0);
  const int steps = t.method == kFewRows ? 1 : t.k0;
  const int sums = t.m0 * t.n0 * (t.method == kFewRows ? t.k0 : 1);
  if (sums > 512 || t.m0 * t.n0 / width > 64 || t.m0 * t.n0 / width * steps > 512) {
    return refuse("the tile is too large to stay in registers");
  }
  if (t.method != kLocalTiled && vector_width(t.k0) != t.k0) return refuse("k0 must be 1, 2, 3, 4, 8 or 16");
  const bool gathers_b = t.reshapes_b(call)
                             ? t.transpose_rhs != 0
                             : call.b_along_k() || (!call.problem.packed && call.problem.n < t.n0);
  if ((kDirect & set_of(t.method)) != 0 && gathers_b && t.n0 * t.k0 > 256) {
    return refuse("n0 * k0 may be at most 256 where B is not read along its rows");
  }
  if (call.problem.packed && t.method != kLocalTiled && call.panel_columns() % t.n0 != 0) {
    return refuse("n0 must divide the ", call.panel_columns(), " columns of the packed weights' panels");
  }
  if (t.method == kLocalTiled) {
    if (!is_power_of_two(t.m0) || !is_power_of_two(t.n0) || !is_power_of_two(t.k0)) {
      return refuse("m0, n0 and k0 must be powers of two");
    }
    if ((t.wg_m * t.m0 + t.wg_n * t.n0) * t.k0 > 64 * t.wg_m * t.wg_n) {
      return refuse("the work-group is too small to copy its slices");
    }
  }
  return absl::OkStatus();
}

absl::Status check_splits(const Call& call, const Tiling& t) {
  if (t.method == kSplitK && t.splits * t.wg_k == 1) return refuse("SplitK needs splits or wg_k above 1");
  if (t.wg_k > 1 && t.wg_batch > 1) return refuse("wg_k and wg_batch may not both be above 1");
  if (t.splits > std::max<int64_t>(call.problem.k / t.k0, 1))
    return refuse("K is too short for so many splits");
  return absl::OkStatus();
}

absl::Status check_image(const Call& call, const Tiling& t) {
  if (t.export_to_cl_image_rhs == 0) return absl::OkStatus();
  if (!t.reshapes_b(call)) return refuse("packed weights are not an image");
  if (call.hardware.image_width == 0) return refuse("the device has no images");
  const DType type = call.problem.b_type;
  if (call.sum_type() != DType::kF32 ||
      !(type == DType::kF32 || (type == DType::kF16 && call.hardware.half_images))) {
    return refuse("the device has no image for this type");
  }
  const auto fits = [](int side) { return side == 4 || side == 8 || side == 16; };
  return fits(t.n0) && fits(t.k0) ? absl::OkStatus() : refuse("an image needs n0 and k0 of 4, 8 or 16");
}

}  // namespace

int Call::panel_columns() const {
  // The type of C is unknown when B is packed, so it must play no part.
  const int element = problem.a_type == DType::kF64 ? 8 : 4;
  const int widest = !hardware.cpu ? 128 : hardware.vector_bytes / element * hardware.vector_registers() / 8;
  return static_cast<int>(std::min<uint64_t>(widest, std::bit_ceil<uint64_t>(problem.n)));
}

absl::Status Call::check() const {
  for (const DType type : {problem.a_type, problem.b_type, problem.out_type}) {
    if (type == DType::kE4M3 || type == DType::kE5M2) {
      return absl::UnimplementedError("the OpenCL back end has no 8-bit floats");
    }
    if (type == DType::kF64 && !hardware.doubles) return absl::UnimplementedError("the device has no f64");
  }
  if (std::max({problem.m, problem.n, problem.k, problem.batch}) > kMaxKernelSize) {
    return absl::UnimplementedError(
        absl::StrCat("in OpenCL, M, N, K and the batch are limited to ", kMaxKernelSize));
  }
  return absl::OkStatus();
}

int vector_width(int length, int most) {
  for (const int width : {16, 8, 4, 3, 2}) {
    if (width <= most && length % width == 0) return width;
  }
  return 1;
}

std::vector<Method> methods_for(const Call& call) {
  if (!call.check().ok()) return {};
  if (call.problem.k == 0) return {kScale};
  std::vector<Method> methods = {kReshapedOnlyRhs, kReshaped};
  if (!call.problem.packed) methods.push_back(kNative);
  if (call.problem.k >= 32) methods.push_back(kSplitK);
  if (call.a_along_k() && call.b_along_k()) methods.push_back(kFewRows);
  if (call.hardware.real_local && call.hardware.max_group >= 64) methods.push_back(kLocalTiled);
  return methods;
}

void choose_work_group(const Call& call, Tiling& t) {
  const Problem& p = call.problem;
  if (call.hardware.cpu) {
    // Down C, a panel of B stays in the cache. With a short K, writing C in order matters more.
    t.rows_first = p.k >= 32 && p.n * p.k > 16384 && (t.reshapes_b(call) || p.packed || p.m < p.n * 4);
    return;
  }
  if ((kDirect & set_of(t.method)) == 0 || t.wg_k > 1) return;
  int64_t room = std::bit_floor<uint64_t>(std::min<int64_t>(call.hardware.max_group, 64));
  const auto take = [&room](int64_t wanted, int64_t most) {
    const int64_t side =
        std::min<int64_t>(std::bit_ceil<uint64_t>(wanted), std::bit_floor<uint64_t>(std::min(most, room)));
    room /= side;
    return static_cast<int>(side);
  };
  const auto& [most_n, most_m, most_batch] = call.hardware.max_group_sides;
  const int64_t tiles_m = ceil_div(p.m, t.m0);
  t.wg_n = take(ceil_div(p.n, t.n0), std::min(most_n, tiles_m >= 4 ? 16 : room));
  t.wg_m = take(tiles_m, most_m);
  t.wg_batch = take(p.batch * t.splits, most_batch);
}

absl::StatusOr<Tiling> read_tiling(const Call& call, const Config& config) {
  GD_RETURN_IF_ERROR(call.check());
  const std::vector<Method> methods = methods_for(call);
  const auto method = std::ranges::find_if(
      methods, [&](Method each) { return config.strategy == kMethodNames[static_cast<int>(each)]; });
  if (method == methods.end())
    return refuse("no strategy named ", config.strategy, " can run this problem on this device");

  Tiling t{*method};
  for (const auto& [name, value] : config.params) {
    const std::string& wanted = name;
    const Field* field =
        std::ranges::find_if(kFields, [&](const Field& each) { return wanted == each.name; });
    if (field == std::end(kFields) || !field->belongs_to(call, t.method)) {
      return refuse(config.strategy, " has no parameter ", name,
                    call.problem.packed ? " with packed weights" : "");
    }
    if (value < field->least || value > field->most) {
      return refuse(name, " is ", value, ", but must be from ", field->least, " to ", field->most);
    }
    t.*field->member = static_cast<int>(value);
  }
  bool names_work_group = false;
  for (const Field& field : kFields) {
    if (!field.belongs_to(call, t.method)) continue;
    const bool given = config.params.contains(field.name);
    if (!given && field.kind != Kind::kOptional)
      return refuse(config.strategy, " needs the parameter ", field.name);
    names_work_group |=
        given && field.kind == Kind::kOptional && field.member != &Tiling::export_to_cl_image_rhs;
  }
  if (!names_work_group) choose_work_group(call, t);
  if (t.h0 == 0) t.h0 = static_cast<int>(std::max<int64_t>(call.problem.n / t.n0, 1));  // as ARM reads it

  if (t.method == kScale) return t;
  GD_RETURN_IF_ERROR(check_tile(call, t));
  GD_RETURN_IF_ERROR(check_splits(call, t));
  GD_RETURN_IF_ERROR(check_image(call, t));
  return t;
}

Config to_config(const Call& call, const Tiling& tiling) {
  Config config{kMethodNames[static_cast<int>(tiling.method)]};
  for (const Field& field : kFields) {
    if (field.belongs_to(call, tiling.method)) config.params[field.name] = tiling.*field.member;
  }
  return config;
}

Strategy space_of(const Call& call, Method method) {
  Strategy strategy{kMethodNames[static_cast<int>(method)]};
  for (const Field& field : kFields) {
    if (!field.belongs_to(call, method)) continue;
    strategy.parameters.push_back({field.name, call.hardware.cpu ? field.on_cpu : field.on_gpu});
  }
  return strategy;
}

}  // namespace gd::opencl
