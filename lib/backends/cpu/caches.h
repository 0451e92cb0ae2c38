// Apart from machine.h, so that asking for the caches does not link the kernels.
#pragma once

#include <cstdint>

namespace gd::cpu {

// Bytes of data cache. The first two are each core's own.
struct Caches {
  int64_t l1 = 0, l2 = 0, l3 = 0;
};

Caches detect_caches();

}  // namespace gd::cpu
