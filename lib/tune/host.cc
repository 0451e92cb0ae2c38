#include "tune/host.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <limits>
#include <utility>

#include "absl/strings/numbers.h"
#include "backends/cpu/caches.h"

namespace gd {

size_t last_cache_bytes() {
  const cpu::Caches caches = cpu::detect_caches();
  return std::max(caches.l2, caches.l3);
}

HostLoad::HostLoad(int threads) : threads_(threads) {}

HostLoad::Reading HostLoad::read() {
  Reading reading{.own_ms = 1e3 * std::clock() / CLOCKS_PER_SEC};
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return reading;
  std::ifstream file("/proc/stat");
  std::string name;
  double user = 0, nice = 0, system = 0, idle = 0, waiting = 0, irq = 0, soft_irq = 0, stolen = 0;
  while (file >> name >> user >> nice >> system >> idle >> waiting >> irq >> soft_irq >> stolen &&
         name.starts_with("cpu")) {
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    if (int core = 0; absl::SimpleAtoi(name.substr(3), &core) && CPU_ISSET(core, &allowed)) {
      ++reading.cores;
      reading.all_ms += (user + nice + system + irq + soft_irq + stolen) * 1e3 / sysconf(_SC_CLK_TCK);
    }
  }
  return reading;
}

HostLoad::Verdict HostLoad::judge() {
  constexpr double kToleratedCores = 0.3;
  const double span_ms = last_.since.ms();
  if (span_ms < kSpanMs) return Verdict::kTooSoon;
  const Reading before = std::exchange(last_, read());
  const double own = (last_.own_ms - before.own_ms) / span_ms;
  const double others = (last_.all_ms - before.all_ms) / span_ms - own;
  // A driver may run threads that we were not told of.
  const double spare = last_.cores - std::max({1.0, own, static_cast<double>(threads_)});
  return others > std::max(spare, 0.0) + kToleratedCores ? Verdict::kCrowded : Verdict::kQuiet;
}

}  // namespace gd
