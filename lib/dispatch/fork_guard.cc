#include "dispatch/fork_guard.h"

#include <pthread.h>

namespace gd {
namespace {

// Guards are its readers and a fork its writer, which goes first so that busy threads cannot starve it.
constexpr pthread_rwlock_t kOpen = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
constinit pthread_rwlock_t gate = kOpen;
constinit thread_local bool guarded = false;

// The child's thread has another id than the one that locked the gate, and the waiters are gone, so unlocking
// is not enough there. It does tell an application's ThreadSanitizer that the gate is open.
void open_in_child() {
  pthread_rwlock_unlock(&gate);
  gate = kOpen;
}

const int fork_handlers =
    pthread_atfork([] { pthread_rwlock_wrlock(&gate); }, [] { pthread_rwlock_unlock(&gate); }, open_in_child);

}  // namespace

ForkGuard::ForkGuard(bool wanted) : outermost_(wanted && !guarded) {
  if (!outermost_) return;
  pthread_rwlock_rdlock(&gate);
  guarded = true;
}

ForkGuard::~ForkGuard() {
  if (!outermost_) return;
  guarded = false;
  pthread_rwlock_unlock(&gate);
}

}  // namespace gd
