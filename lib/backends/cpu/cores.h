#pragma once

#include <optional>
#include <string>

namespace gd::cpu {

// How many threads this process can keep busy, given its affinity and its container's CPU quota.
int usable_cores();

// The tightest quota, in whole cores, of the control groups that `membership` (/proc/self/cgroup) lists and
// their ancestors, under `root` (/sys/fs/cgroup).
std::optional<int> quota_cores(const std::string& membership, const std::string& root);

}  // namespace gd::cpu
