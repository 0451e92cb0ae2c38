#pragma once

namespace gd::cpu {

// How many threads this process can keep busy, given its affinity and its container's CPU quota.
int usable_cores();

}  // namespace gd::cpu
