#include "backends/cpu/cores.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <vector>

#include "absl/strings/str_split.h"

namespace gd::cpu {
namespace {

// A thread beyond the quota would get the whole process throttled, so fractions round down.
std::optional<int> quota_of_group(const std::string& folder, bool unified) {
  int64_t quota = 0, period = 0;
  if (unified) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else if (std::ifstream(folder + "/cpu.cfs_quota_us") >> quota && quota > 0) {
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::clamp<int64_t>(quota / period, 1, INT32_MAX);
}

}  // namespace

std::optional<int> quota_cores(const std::string& membership, const std::string& root) {
  std::optional<int> tightest;
  std::ifstream file(membership);
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const bool unified = fields[1].empty();
    if (!unified && ("," + fields[1] + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = unified ? root : root + "/cpu";
    for (std::string path = fields[2];; path.erase(path.rfind('/'))) {
      if (const auto quota = quota_of_group(mount + path, unified)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
      if (path.size() <= 1 || path.find('/') == std::string::npos) break;
    }
  }
  return tightest;
}

int usable_cores() {
  cpu_set_t sets[8];  // one holds 1,024 processors, and the call fails if the machine has more
  const int allowed = sched_getaffinity(0, sizeof sets, sets) == 0 ? CPU_COUNT_S(sizeof sets, sets) : 1;
  return std::min(allowed, quota_cores("/proc/self/cgroup", "/sys/fs/cgroup").value_or(allowed));
}

}  // namespace gd::cpu
