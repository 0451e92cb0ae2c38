// Preloaded, it counts SQLite's writes, syncs and deletions. At the one that KILL_AT numbers it kills the
// process, half way through a write. From the one that FULL_AT numbers, no file can grow.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int steps;

static int has_reached(const char* variable) {
  const char* text = getenv(variable);
  return text != NULL && steps >= atoi(text);
}

static void step(void) {
  ++steps;
  if (has_reached("KILL_AT")) raise(SIGKILL);
}

ssize_t pwrite64(int file, const void* bytes, size_t count, off64_t offset) {
  struct stat facts;
  if (has_reached("FULL_AT") && fstat(file, &facts) == 0 && offset + (off64_t)count > facts.st_size) {
    errno = ENOSPC;
    return -1;
  }
  syscall(SYS_pwrite64, file, bytes, count / 2, offset);
  step();
  return syscall(SYS_pwrite64, file, bytes, count, offset);
}

// A killed process loses nothing that it has written, so there is no need to wait for the disk.
int fdatasync(int file) {
  (void)file;
  step();
  return 0;
}

int unlink(const char* path) {
  step();
  return unlinkat(AT_FDCWD, path, 0);
}
