// Multiplies in an application's own OpenCL buffers, on its own queue, and says how long a first call took.
#define _POSIX_C_SOURCE 199309L
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <gemmdispatch/gemmdispatch.h>
#include <stdio.h>
#include <time.h>

enum { M = 256, N = 256, K = 256 };

static double now_ms(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static int fail(const char* cause) {
  fprintf(stderr, "%s\n", cause);
  return 1;
}

int main(void) {
  cl_platform_id platform;
  cl_device_id device;
  if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS ||
      clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) != CL_SUCCESS) {
    return fail("there is no OpenCL device");
  }
  cl_context cl = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(cl, device, 0, NULL);

  // A and B share one buffer, and are all twos.
  const float two = 2;
  const size_t b_offset = sizeof(float) * M * K;
  const size_t input_bytes = b_offset + sizeof(float) * K * N;
  cl_mem inputs = clCreateBuffer(cl, CL_MEM_READ_ONLY, input_bytes, NULL, NULL);
  cl_mem output = clCreateBuffer(cl, CL_MEM_READ_WRITE, sizeof(float) * M * N, NULL, NULL);
  cl_event filled;
  if (clEnqueueFillBuffer(queue, inputs, &two, sizeof two, 0, input_bytes, 0, NULL, &filled) != CL_SUCCESS) {
    return fail("the device cannot hold the matrices");
  }

  const double start = now_ms();
  const gd_context_options settings = {.size = sizeof settings, .device = "opencl", .stream = queue};
  gd_context* context;
  if (gd_context_create(&settings, &context) != GD_OK) return fail(gd_last_error());

  const gd_matrix a = gd_row_major(gd_buffer_address(context, inputs, 0), GD_F32, M, K);
  const gd_matrix b = gd_column_major(gd_buffer_address(context, inputs, b_offset), GD_F32, K, N);
  const gd_matrix c = gd_row_major(gd_buffer_address(context, output, 0), GD_F32, M, N);
  cl_event done;
  const gd_events events = {.size = sizeof events, .wait_count = 1, .wait = &filled, .done = &done};
  const gd_options options = {.size = sizeof options, .events = &events};
  if (gd_gemm(context, 1, &a, &b, 0, &c, &options) != GD_OK) return fail(gd_last_error());

  float corner = 0;
  clEnqueueReadBuffer(queue, output, CL_TRUE, 0, sizeof corner, &corner, 1, &done, NULL);
  printf("C[0,0] = %g, %.1f ms after the cl_context was made\n", corner, now_ms() - start);

  gd_context_destroy(context);
  clReleaseEvent(filled);
  clReleaseEvent(done);
  clReleaseMemObject(inputs);
  clReleaseMemObject(output);
  clReleaseCommandQueue(queue);
  clReleaseContext(cl);
  return corner == two * two * K ? 0 : fail("the answer is wrong");
}
