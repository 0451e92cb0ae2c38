// Where a program's time went: its GPU kernels, and its GEMMs by shape.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "store/database.h"

namespace gd {

struct Times {
  int64_t calls = 0;
  double total_us = 0;
  double min_us = std::numeric_limits<double>::infinity();
  double max_us = 0;

  void add(double us) { add({1, us, us, us}); }
  void add(const Times& other);
  double mean_us() const { return total_us / calls; }
};

// Calls of one kernel that were launched alike, by one operator.
struct KernelRow {
  std::string name;
  std::string op;
  std::array<int64_t, 3> grid{};  // these four are 0 where the profiler does not give them
  std::array<int64_t, 3> block{};
  int64_t registers = 0;
  int64_t shared_bytes = 0;
  std::optional<double> occupancy;  // from 0 to 1
  std::optional<double> blocks_per_sm;
  Times times;
};

// Calls of one GEMM. Its time is that of all its kernels, or the operator's own where it launched none.
struct GemmRow {
  std::string op;
  std::optional<Problem> problem;  // absent if the shapes were not recorded, or the type is not one of ours
  bool layout_known = true;        // else the problem says NN
  bool on_gpu = false;
  int64_t kernels = 0;
  Times times;
  std::optional<Winner> stored;  // see add_stored_times

  double tflops() const { return gflops(*problem, times.mean_us() / 1000) / 1000; }
  double saving_us() const { return std::max(0.0, times.total_us - times.calls * stored->time_ms * 1000); }
};

struct Gpu {
  int64_t id = 0;
  std::string name;
};

// The rows come in order of total time.
struct Profile {
  std::vector<Gpu> gpus;  // that ran a kernel
  std::vector<KernelRow> launches;
  std::vector<GemmRow> gemms;
  // What SM efficiency is a fraction of, on each GPU: the profiler's steps, or else first kernel to last.
  double elapsed_us = 0;
  double host_us = 0;  // in operators, on all threads

  void sort();
  // A row for each name. Only its times and its mean occupancy are set.
  std::vector<KernelRow> kernels() const;

  double kernel_us() const;
  // Of all kernel time, or of all operator time for a GEMM that ran on the host.
  double share(const GemmRow& gemm) const;
  // Each is weighted by time, and absent where no kernel tells.
  std::optional<double> occupancy() const;
  std::optional<double> sm_efficiency() const;
  std::optional<double> tensor_core_ratio() const;
};

// Judged by the kernel's name; absent where that does not tell.
std::optional<bool> uses_tensor_cores(std::string_view kernel);

// The operands, such as "A B", whose rows do not begin on 16 bytes, which shuts out a GPU's fastest kernels.
std::string misaligned_operands(const Problem& problem);

// The kernels of one call of each of the device's tuned problems.
absl::StatusOr<Profile> stored_profile(const Database& database, const Device& device);

// Gives each GEMM that ran on a GPU, or each that did not, the winner of the first table that has its
// problem.
void add_stored_times(Profile& profile, bool on_gpu, std::span<const DeviceWinners> tables);

}  // namespace gd
