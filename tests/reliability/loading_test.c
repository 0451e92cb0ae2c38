// Loads and unloads the library as a plug-in's host does. The argument is its path.
#include <dirent.h>
#include <dlfcn.h>
#include <float.h>
#include <pthread.h>

#include "gemmdispatch/gemmdispatch.h"
#include "reliability/check.h"

enum { kSize = 300 };
static void* library;
static pthread_barrier_t step;

static int thread_count(void) {
  DIR* tasks = opendir("/proc/self/task");
  int count = 0;
  for (const struct dirent* entry; (entry = readdir(tasks)) != NULL;) count += entry->d_name[0] != '.';
  closedir(tasks);
  return count;
}

static void multiply(void) {
  static float ones[kSize * kSize], result[kSize * kSize];
  for (int i = 0; i < kSize * kSize; ++i) ones[i] = 1, result[i] = 0;
  const gd_matrix a = gd_column_major(ones, GD_F32, kSize, kSize),
                  c = gd_row_major(result, GD_F32, kSize, kSize);
  CHECK(((__typeof__(&gd_gemm))dlsym(library, "gd_gemm"))(NULL, 1, &a, &a, 0, &c, NULL) == GD_OK);
  for (int i = 0; i < kSize * kSize; ++i) CHECK(result[i] == kSize);
}

// Its thread-local state is destroyed after the library has been closed.
static void* call_and_outlive(void* unused) {
  multiply();
  pthread_barrier_wait(&step);
  pthread_barrier_wait(&step);
  return unused;
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  const int threads = thread_count();
  library = dlopen(argv[1], RTLD_NOW);
  CHECK(library != NULL);
  CHECK(thread_count() == threads);
  // Code that was linked with -ffast-math would have switched subnormal numbers off.
  volatile float least = FLT_MIN;
  CHECK(least / 2 > 0);

  pthread_barrier_init(&step, NULL, 2);
  for (int round = 0; round < 20; ++round) {
    pthread_t caller;
    CHECK(pthread_create(&caller, NULL, call_and_outlive, NULL) == 0);
    pthread_barrier_wait(&step);
    multiply();
    CHECK(dlclose(library) == 0);  // while the workers still spin
    pthread_barrier_wait(&step);
    pthread_join(caller, NULL);
    library = dlopen(argv[1], RTLD_NOW);
  }
  CHECK(thread_count() > threads);
  CHECK(thread_count() < threads + 6);
  return 0;
}
