// What the fragment of docs/opencl.md takes for granted.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <gemmdispatch/gemmdispatch.h>
#include <stdio.h>

#define CHECK_EXAMPLE                                                                       \
  clEnqueueReadBuffer(queue, c_buffer, CL_TRUE, 0, sizeof corner, &corner, 1, &done, NULL); \
  puts(gd_last_error())

int main(void) {
  cl_platform_id platform;
  cl_device_id device;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context cl = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(cl, device, 0, NULL);

  const int m = 8, n = 8, k = 8;
  const size_t a_offset_bytes = 0, bytes = sizeof(float) * m * k;
  cl_mem a_buffer = clCreateBuffer(cl, CL_MEM_READ_WRITE, bytes, NULL, NULL);
  cl_mem c_buffer = clCreateBuffer(cl, CL_MEM_READ_WRITE, bytes, NULL, NULL);
  cl_mem b_buffer = a_buffer;
  cl_event ready, done = NULL;
  float two = 2, corner = 0;
  clEnqueueFillBuffer(queue, a_buffer, &two, sizeof two, 0, bytes, 0, NULL, &ready);
  gd_context* context;
  // EXAMPLES
  return corner == 4 * k ? 0 : 1;
}
