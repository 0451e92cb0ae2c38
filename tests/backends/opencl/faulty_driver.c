// Preloaded in front of the OpenCL loader, it misbehaves when asked to compile. FAULT_CRASH, FAULT_HANG and
// FAULT_REFUSE each hold a piece of the compiler's options.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static int asks_for(const char* fault, const char* options) {
  const char* piece = getenv(fault);
  return piece != NULL && options != NULL && strstr(options, piece) != NULL;
}

__attribute__((visibility("default"))) cl_int clBuildProgram(cl_program program, cl_uint count,
                                                             const cl_device_id* devices, const char* options,
                                                             void(CL_CALLBACK* notify)(cl_program, void*),
                                                             void* data) {
  if (asks_for("FAULT_CRASH", options)) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    abort();
  }
  while (asks_for("FAULT_HANG", options)) pause();
  if (asks_for("FAULT_REFUSE", options)) return CL_BUILD_PROGRAM_FAILURE;
  __typeof__(clBuildProgram)* real = dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clBuildProgram");
  return real(program, count, devices, options, notify, data);
}
