#include "blas/tally.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <iterator>

namespace gd::blas {

constinit TallyFile* tally_file = nullptr;
constinit thread_local TallyFile::Slot* tally_slot = nullptr;

void take_tally_slot() {
  tally_slot = &tally_file->slots[tally_file->threads++ % std::size(tally_file->slots)];
}

namespace {

// A process on another node, or one that starts after `gemmdb run` has ended, finds no file and counts
// nothing.
[[gnu::constructor]] void map_tally_file() {
  const char* const path = secure_getenv(kTallyVariable);
  if (path == nullptr) return;
  const int errno_before = errno;
  if (const int file = open(path, O_RDWR | O_CLOEXEC); file >= 0) {
    if (lseek(file, 0, SEEK_END) == sizeof(TallyFile)) {
      void* const mapped = mmap(nullptr, sizeof(TallyFile), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
      if (mapped != MAP_FAILED) tally_file = static_cast<TallyFile*>(mapped);
      pthread_atfork(nullptr, nullptr, [] { tally_slot = nullptr; });
    }
    close(file);
  }
  errno = errno_before;
}

}  // namespace
}  // namespace gd::blas
