// An application that was built with ASan, which wraps dlopen, and that has no run path to our libraries.
// The arguments are the BLAS drop-in's path and the library's, and then the back ends that were built.
#include <dlfcn.h>
#include <string.h>

#include "gemmdispatch/gemmdispatch.h"
#include "reliability/check.h"

typedef void Sgemm(const char*, const char*, const int*, const int*, const int*, const float*, const float*,
                   const int*, const float*, const int*, const float*, float*, const int*);

int main(int argc, char** argv) {
  CHECK(argc >= 3);
  void* const drop_in = dlopen(argv[1], RTLD_NOW);
  CHECK(drop_in != NULL);
  enum { kSize = 64 };
  static float a[kSize * kSize] = {3}, c[kSize * kSize];
  const int n = kSize;
  const float one = 1;
  ((Sgemm*)dlsym(drop_in, "sgemm_"))("N", "N", &n, &n, &n, &one, a, &n, a, &n, &one, c, &n);
  CHECK(c[0] == 9);
  void* const library = dlopen(argv[2], RTLD_NOW | RTLD_NOLOAD);
  CHECK(library != NULL);  // else the drop-in did not find it, and used its slow loop

  // Each module must load, whether or not it then finds a device.
  for (int i = 3; i < argc; ++i) {
    const gd_context_options options = {.size = sizeof options, .device = argv[i]};
    gd_context* context = NULL;
    ((__typeof__(&gd_context_create))dlsym(library, "gd_context_create"))(&options, &context);
    CHECK(strstr(((__typeof__(&gd_last_error))dlsym(library, "gd_last_error"))(), "libgemmdispatch_") ==
          NULL);
  }
  return 0;
}
