// The one way in which the back end uses more than one thread.
#pragma once

#include <cstdint>

#include "core/backend.h"

namespace gd::cpu {

inline constexpr int kMaxThreads = 1024;

using Task = void (*)(void* argument, int64_t index);

// Runs the tasks on the caller and up to threads - 1 workers of a pool that the whole process shares. Any
// number of threads may call it at once; a task that no worker is free to take falls to the caller. Workers
// start on first need, and take on the caller's floating-point mode.
// `brief` work takes less time than waking a thread, so it wakes none unless such calls come in a burst,
// and none that has lately had to share its core.
void run_on_pool(int threads, int64_t count, Task task, void* argument, bool brief);

struct Workers {
  int threads = 1;
  ParallelFor host;  // used instead of our pool, if it is set

  // Calls body(i) for each i below count. Workers start soonest if it holds by value what the caller has just
  // written.
  template <class Body>
  void run(int64_t count, bool brief, Body body) const {
    if (count == 1) return body(0);
    const Task task = [](void* argument, int64_t index) { (*static_cast<Body*>(argument))(index); };
    if (host.run != nullptr) return host.run(host.pool, count, task, &body);
    run_on_pool(threads, count, task, &body, brief);
  }
};

}  // namespace gd::cpu
