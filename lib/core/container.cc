#include "core/container.h"

#include <algorithm>
#include <fstream>
#include <vector>

#include "absl/strings/str_split.h"

namespace gd {
namespace {

// 0 or less where the group sets no limit.
using ReadLimit = int64_t (*)(const std::string& folder, bool unified);

int64_t read_cores(const std::string& folder, bool unified) {
  int64_t quota = 0, period = 0;
  if (unified) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else if (std::ifstream(folder + "/cpu.cfs_quota_us") >> quota && quota > 0) {
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::max<int64_t>(quota / period, 1) : 0;
}

int64_t read_memory(const std::string& folder, bool unified) {
  int64_t bytes = 0;
  std::ifstream(folder + (unified ? "/memory.max" : "/memory.limit_in_bytes")) >> bytes;
  return bytes;
}

std::optional<int64_t> tightest(const Container& container, const std::string& controller, ReadLimit read) {
  std::optional<int64_t> least;
  std::ifstream file(container.membership);
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const bool unified = fields[1].empty();
    if (!unified && ("," + fields[1] + ",").find("," + controller + ",") == std::string::npos) continue;
    const std::string mount = unified ? container.root : container.root + "/" + controller;
    for (std::string path = fields[2];; path.erase(path.rfind('/'))) {
      if (const int64_t limit = read(mount + path, unified); limit > 0)
        least = std::min(limit, least.value_or(limit));
      if (path.size() <= 1 || path.find('/') == std::string::npos) break;
    }
  }
  return least;
}

}  // namespace

std::optional<int64_t> Container::cores() const { return tightest(*this, "cpu", read_cores); }

std::optional<int64_t> Container::memory_bytes() const { return tightest(*this, "memory", read_memory); }

}  // namespace gd
