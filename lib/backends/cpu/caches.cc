// The cpuinfo library would read files in /sys for every core, which takes longer than a first call should.
#include "backends/cpu/caches.h"

#include <fstream>

#include "absl/strings/str_cat.h"

namespace gd::cpu {
namespace {

// Linux lists a core's caches in the order data, instructions, L2, L3. sysconf knows none of them on Arm, and
// on AMD adds up the L3 of every chiplet, though a core can use only its own.
int64_t cache_bytes(int index, int64_t if_unknown) {
  int64_t kibibytes = 0;
  std::ifstream(absl::StrCat("/sys/devices/system/cpu/cpu0/cache/index", index, "/size")) >> kibibytes;
  return kibibytes > 0 ? kibibytes << 10 : if_unknown;
}

}  // namespace

Caches detect_caches() {
  return {.l1 = cache_bytes(0, 32 << 10), .l2 = cache_bytes(2, 512 << 10), .l3 = cache_bytes(3, 8 << 20)};
}

}  // namespace gd::cpu
