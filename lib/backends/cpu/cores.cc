#include "backends/cpu/cores.h"

#include <sched.h>

#include <algorithm>

#include "core/container.h"

namespace gd::cpu {

int usable_cores() {
  cpu_set_t sets[8];  // one holds 1,024 processors, and the call fails if the machine has more
  const int allowed = sched_getaffinity(0, sizeof sets, sets) == 0 ? CPU_COUNT_S(sizeof sets, sets) : 1;
  return std::min<int64_t>(allowed, Container().cores().value_or(allowed));
}

}  // namespace gd::cpu
