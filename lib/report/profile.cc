#include "report/profile.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "dispatch/choose.h"

namespace gd {
namespace {

bool contains_any(std::string_view name, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return name.find(part) != name.npos; });
}

// The mean of the values that are known, each weighted by its row's time.
class WeightedMean {
 public:
  void add(std::optional<double> value, const Times& times) {
    if (!value) return;
    sum_ += *value * times.total_us;
    weight_ += times.total_us;
  }
  std::optional<double> value() const { return over(weight_); }
  std::optional<double> over(double us) const {
    return weight_ > 0 && us > 0 ? std::optional(sum_ / us) : std::nullopt;
  }

 private:
  double sum_ = 0;
  double weight_ = 0;
};

template <class Row>
void sort_by_time(std::vector<Row>& rows) {
  std::ranges::stable_sort(rows, std::greater(), [](const Row& row) { return row.times.total_us; });
}

KernelRow stored_row(const KernelLaunch& launch, const std::string& problem, int sms) {
  KernelRow row{
      .name = launch.name, .op = problem, .registers = launch.registers, .shared_bytes = launch.shared_bytes};
  std::ranges::copy(launch.grid, row.grid.begin());
  std::ranges::copy(launch.block, row.block.begin());
  if (launch.occupancy > 0) row.occupancy = launch.occupancy;
  if (sms > 0) row.blocks_per_sm = 1.0 * row.grid[0] * row.grid[1] * row.grid[2] / sms;
  row.times.add(launch.time_us);
  return row;
}

}  // namespace

void Times::add(const Times& other) {
  calls += other.calls;
  total_us += other.total_us;
  min_us = std::min(min_us, other.min_us);
  max_us = std::max(max_us, other.max_us);
}

void Profile::sort() {
  sort_by_time(launches);
  sort_by_time(gemms);
}

std::vector<KernelRow> Profile::kernels() const {
  std::map<std::string_view, std::pair<Times, WeightedMean>> by_name;
  for (const KernelRow& row : launches) {
    auto& [times, occupancy] = by_name[row.name];
    times.add(row.times);
    occupancy.add(row.occupancy, row.times);
  }
  std::vector<KernelRow> rows;
  rows.reserve(by_name.size());
  for (const auto& [name, sums] : by_name)
    rows.push_back({.name = std::string(name), .occupancy = sums.second.value(), .times = sums.first});
  sort_by_time(rows);
  return rows;
}

double Profile::kernel_us() const {
  double us = 0;
  for (const KernelRow& row : launches) us += row.times.total_us;
  return us;
}

double Profile::share(const GemmRow& gemm) const {
  const double whole_us = gemm.on_gpu ? kernel_us() : host_us;
  return whole_us > 0 ? gemm.times.total_us / whole_us : 0;
}

std::optional<double> Profile::occupancy() const {
  WeightedMean mean;
  for (const KernelRow& row : launches) mean.add(row.occupancy, row.times);
  return mean.value();
}

std::optional<double> Profile::sm_efficiency() const {
  WeightedMean mean;
  for (const KernelRow& row : launches) {
    if (row.blocks_per_sm) mean.add(std::min(*row.blocks_per_sm, 1.0), row.times);
  }
  return mean.over(elapsed_us * gpus.size());
}

std::optional<double> Profile::tensor_core_ratio() const {
  WeightedMean mean;
  for (const KernelRow& row : launches) mean.add(uses_tensor_cores(row.name).value_or(false), row.times);
  return mean.value();
}

std::optional<bool> uses_tensor_cores(std::string_view kernel) {
  if (contains_any(kernel, {"gd::cuda::"})) {
    return contains_any(kernel, {"warpgroup_gemm"}) ||
           (contains_any(kernel, {"staged_gemm<"}) && contains_any(kernel, {", 16, 16>", ", 16, 16,"}));
  }
  // CUDA-core kernels of the very families below.
  if (contains_any(kernel, {"simt", "ffma", "dfma"})) return false;
  // The instruction's shape or name: Volta to Ampere, then CUTLASS, then Hopper and Blackwell.
  if (contains_any(kernel, {"h884", "s884", "h1688", "s1688", "c1688", "i8816", "16816", "hmma", "_tensor16x",
                            "_tensor8x", "tensorop", "wgmma", "warpgroupsize", "MxE2m1", "MxE4m3"}))
    return true;
  // Families that always use them: cuBLAS's, cuDNN's, and fused attention.
  if (contains_any(kernel,
                   {"nvjet", "xmma_gemm", "xmma_sparse_", "xmma_implicit_gemm",
                    "xmma_warp_specialized_implicit_gemm", "dgrad_1x1_stride_2x2", "first_layer_wgrad_kernel",
                    "conv1x1", "conv2d_c1_k1", "direct_group", "flash_fwd_kernel", "flash_fwd_splitkv_kernel",
                    "flash_bwd_dq_dk_dv", "FlashAttnFwdSm", "FlashAttnBwdSm", "fmhaSm", "fmha_cutlass"}))
    return true;
  // AMD's Tensile names its matrix instruction: Cijk_..._MI16x16x1_...
  if (contains_any(kernel, {"Cijk_"})) {
    for (size_t at = kernel.find("_MI"); at != kernel.npos; at = kernel.find("_MI", at + 1)) {
      if (at + 3 < kernel.size() && absl::ascii_isdigit(kernel[at + 3])) return true;
    }
    return false;
  }
  if (contains_any(kernel, {"at::native::", "gemv", "splitKreduce", "sgemm", "scudnn", "nccl"})) return false;
  return std::nullopt;
}

std::string misaligned_operands(const Problem& p) {
  const Strides strides = dense_strides(p);
  std::vector<std::string> names;
  // A vector has no rows to align.
  const auto check = [&](const char* name, int64_t rows, int64_t columns, int64_t ld, DType type) {
    if (rows > 1 && columns > 1 && stride_alignment(type, ld) < kMaxAlignment) names.emplace_back(name);
  };
  check("A", p.m, p.k, strides.lda, p.a_type);
  if (!p.packed) check("B", p.k, p.n, strides.ldb, p.b_type);
  check("C", p.m, p.n, strides.ldc, p.out_type);
  return absl::StrJoin(names, " ");
}

absl::StatusOr<Profile> stored_profile(const Database& database, const Device& device) {
  GD_ASSIGN_OR_RETURN(const auto tables,
                      database.winners([&](const Device& other) { return other == device; }));
  const size_t sms_at = device.features.find("sms=");
  const int sms = sms_at == std::string::npos ? 0 : std::atoi(&device.features[sms_at + 4]);

  Profile profile{.gpus = {{0, device.name}}};
  const auto visit = [&](const Measurement& run) {
    if (run.launches.empty() || tables.empty()) return;
    const std::string problem = to_string(run.problem);
    if (std::ranges::none_of(tables[0].find(problem), [&](const Winner& w) { return w.came_from(run); }))
      return;
    const size_t first = profile.launches.size();
    double us = 0;
    for (const KernelLaunch& launch : run.launches) {
      us += launch.time_us;
      KernelRow row = stored_row(launch, problem, sms);
      const auto alike =
          std::find_if(profile.launches.begin() + first, profile.launches.end(), [&](const KernelRow& other) {
            return other.name == row.name && other.grid == row.grid && other.block == row.block;
          });
      alike == profile.launches.end() ? profile.launches.push_back(std::move(row))
                                      : alike->times.add(row.times);
    }
    profile.gemms.push_back({run.config.strategy, run.problem, true, true, std::ssize(run.launches)});
    profile.gemms.back().times.add(us);
    profile.elapsed_us += us;
  };
  GD_RETURN_IF_ERROR(database.for_each_measurement({device}, visit).status());
  profile.sort();
  return profile;
}

void add_stored_times(Profile& profile, bool on_gpu, std::span<const DeviceWinners> tables) {
  for (const DeviceWinners& table : tables) {
    const Chooser chooser(table);
    for (GemmRow& gemm : profile.gemms) {
      if (!gemm.problem || gemm.stored || gemm.on_gpu != on_gpu) continue;
      if (const absl::StatusOr<Choice> choice = chooser.choose(*gemm.problem); choice.ok())
        gemm.stored = *choice->winner;
    }
  }
}

}  // namespace gd
