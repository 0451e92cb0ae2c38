// What a container or a cluster's job allows this process, as Linux's control groups say.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace gd {

// Each limit is the tightest of the process's groups and their ancestors, in either version of the interface.
struct Container {
  std::string membership = "/proc/self/cgroup";
  std::string root = "/sys/fs/cgroup";

  // A thread beyond the quota would get the whole process throttled, so fractions round down.
  std::optional<int64_t> cores() const;
  std::optional<int64_t> memory_bytes() const;
};

}  // namespace gd
