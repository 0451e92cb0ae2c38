// The C interface of gemmdispatch. gemmdispatch.hpp is a thin C++ layer over it.
//
//   gd_matrix a = gd_row_major(x, GD_F32, m, k), b = gd_row_major(w, GD_F32, k, n), c = ...;
//   if (gd_gemm(NULL, 1, &a, &b, 0, &c, NULL) != GD_OK) puts(gd_last_error());
//
// Any function may be called from many threads at once, but nothing may be in use while it is destroyed.
// Each struct begins with its size, which the caller sets, so that later releases can add fields.
// In the options structs, a field left at zero means the default.
#ifndef GEMMDISPATCH_GEMMDISPATCH_H_
#define GEMMDISPATCH_GEMMDISPATCH_H_

#include <stddef.h>
#include <stdint.h>

#define GD_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

// ---- Errors

typedef enum gd_status {
  GD_OK = 0,
  GD_INVALID_ARGUMENT = 1,
  GD_UNSUPPORTED = 2,     // the call is valid, but this device has no kernel for it
  GD_DEVICE_ERROR = 3,    // the device or its back end is missing, or has failed
  GD_DATABASE_ERROR = 4,  // a database that the user named cannot be read
  GD_OUT_OF_MEMORY = 5,
  GD_INTERNAL_ERROR = 6,
} gd_status;

// The cause of this thread's latest failure. The next failure overwrites it.
GD_API const char* gd_last_error(void);

// The library's release, such as "0.2.0".
GD_API const char* gd_version(void);

// ---- Matrices

// GD_E4M3 and GD_E5M2 are the OCP 8-bit floats.
typedef enum gd_dtype { GD_F32, GD_F64, GD_F16, GD_BF16, GD_I8, GD_U8, GD_I32, GD_E4M3, GD_E5M2 } gd_dtype;

// A view of `batch` matrices in the device's memory. Strides count elements. Either the row stride or
// the column stride is 1, and the other is the leading dimension.
typedef struct gd_matrix {
  uint32_t size;
  int32_t type;  // a gd_dtype
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
  int64_t batch;  // A and B are broadcast over C's batch if this is 1 or their batch stride is 0
  int64_t batch_stride;
  uint64_t packing;  // 0, but in a view from gd_weights_matrix
  const void* data;  // aligned to one element; C's is written to
} gd_matrix;

static inline gd_matrix gd_row_major(const void* data, gd_dtype type, int64_t rows, int64_t columns) {
  const gd_matrix matrix = {sizeof(gd_matrix), type, rows, columns, columns, 1, 1, 0, 0, data};
  return matrix;
}

static inline gd_matrix gd_column_major(const void* data, gd_dtype type, int64_t rows, int64_t columns) {
  const gd_matrix matrix = {sizeof(gd_matrix), type, rows, columns, 1, rows, 1, 0, 0, data};
  return matrix;
}

// ---- Contexts

// A device and the tuning results for it. Wherever one is taken, NULL means the default context: the CPU
// and the default database, opened by the first call.
typedef struct gd_context gd_context;

// Calls task(argument, i) once for each i below `count`, on any threads and in any order, and returns when
// all have ended. Tasks never wait for each other.
typedef void (*gd_parallel_for)(void* pool, int64_t count, void (*task)(void* argument, int64_t index),
                                void* argument);

enum {
  GD_NO_DATABASE = 1,
  GD_NO_SHIPPED_TABLES = 2,  // with GD_NO_DATABASE, every problem gets its untuned default
  GD_NO_OVERLAP_CHECK = 4,   // as in BLAS: a C that shares elements with an input gets undefined values
  GD_NO_WAITING = 8,         // gd_context_create does not wait for a busy database
};

typedef struct gd_context_options {
  uint32_t size;
  uint32_t flags;        // any of the above
  const char* database;  // by default GEMMDISPATCH_DB, else $XDG_DATA_HOME/gemmdispatch/gemm.db
  const char* device;    // "cpu" (the default), "cuda", "cuda:1" or "opencl"
  int32_t threads;       // CPU: by default GEMMDISPATCH_THREADS, else all that the process may use
  const char* isa;       // CPU: the widest instruction set to use; by default GEMMDISPATCH_ISA, else any
  gd_parallel_for parallel_for;  // CPU: the host's thread pool in place of ours
  void* pool;                    // its first argument
  // The cudaStream_t or cl_command_queue of calls that name none. In OpenCL it also picks the cl_context
  // and the device.
  void* stream;
} gd_context_options;

// `options` may be NULL. Waits up to 2 s for a busy database, then goes on and looks again later.
GD_API gd_status gd_context_create(const gd_context_options* options, gd_context** context);
// Plans and weights made from the context stay usable.
GD_API void gd_context_destroy(gd_context* context);
// Reads the database again, while other threads go on calling. Each gd_plan keeps its config.
GD_API gd_status gd_context_reload(gd_context* context);
// The hardware's name. It lasts as long as the context.
GD_API gd_status gd_context_device_name(gd_context* context, const char** name);
// The most CPU threads that a call uses; 0 on other devices.
GD_API gd_status gd_context_threads(gd_context* context, int32_t* threads);

// OpenCL: the address that stands for a cl_mem and an offset in bytes, wherever this interface takes a
// pointer to the device's memory. Arithmetic on it moves the offset. The host must not read through it.
// It lasts as long as the buffer. NULL is a failure, whose cause gd_last_error gives.
GD_API void* gd_buffer_address(gd_context* context, void* buffer, size_t offset);

// ---- Multiplying

typedef enum gd_activation { GD_IDENTITY, GD_RELU, GD_SILU, GD_GELU, GD_GELU_TANH } gd_activation;
typedef enum gd_bias_axis { GD_BIAS_PER_COLUMN, GD_BIAS_PER_ROW } gd_bias_axis;
// Looser arithmetic that the caller admits: the first for f16 inputs, the second for f32.
// With other inputs it has no effect.
typedef enum gd_precision { GD_EXACT, GD_ACCUMULATE_F16, GD_TF32 } gd_precision;

// OpenCL: the last three arguments of a clEnqueue function.
typedef struct gd_events {
  uint32_t size;
  uint32_t wait_count;
  const void* wait;  // const cl_event*: the call starts when these are complete
  void* done;        // cl_event* or NULL: on success, an event for the caller to release
} gd_events;

// The vectors are contiguous, in the device's memory, and shared by the whole batch.
typedef struct gd_options {
  uint32_t size;
  int32_t activation;         // a gd_activation
  int32_t bias_axis;          // a gd_bias_axis
  int32_t precision;          // a gd_precision
  const void* bias;           // of C's type
  const float* row_scale;     // one for each row of C; needs 8-bit inputs and a float C
  const float* column_scale;  // one for each column of C, likewise
  void* stream;               // in place of the context's
  void* workspace;            // if it is absent or too small, the back end finds its own
  size_t workspace_bytes;
  const gd_events* events;  // OpenCL only
} gd_options;

// C[i,j] = activation(alpha * row_scale[i] * column_scale[j] * (A B)[i,j] + beta * C[i,j] + bias).
// beta = 0 never reads C, and alpha = 0 never reads A or B. C may share no element with an input.
// `options` may be NULL. On a GPU the work is only queued, on the stream.
GD_API gd_status gd_gemm(gd_context* context, double alpha, const gd_matrix* a, const gd_matrix* b,
                         double beta, const gd_matrix* c, const gd_options* options);

// ---- Plans

// A call that has been checked and bound to its kernel.
typedef struct gd_plan gd_plan;

// Plans the gd_gemm that has these arguments, without running it. The views' data is ignored. Of beta and
// the options' vectors, all that counts is whether they are zero.
GD_API gd_status gd_plan_create(gd_context* context, const gd_matrix* a, const gd_matrix* b, double beta,
                                const gd_matrix* c, const gd_options* options, gd_plan** plan);
GD_API void gd_plan_destroy(gd_plan* plan);

// Any alpha and beta work. `options` must ask for the plan's epilogue and precision; the vectors, the
// stream, the events and the workspace may differ in each run.
GD_API gd_status gd_plan_run(const gd_plan* plan, double alpha, const void* a, const void* b, double beta,
                             void* c, const gd_options* options);

// The strings last as long as the plan. They are empty if C has no elements.
typedef struct gd_plan_info {
  uint32_t size;
  const char* problem;  // as `gemmdb tune` takes it: "1024,1024,1024,1,f16,NT"
  const char* config;   // the strategy and its parameters
  const char* source;   // "measured", "imported", "predicted" or "default"
  const char* reason;
  size_t workspace_bytes;
} gd_plan_info;

GD_API gd_status gd_plan_describe(const gd_plan* plan, gd_plan_info* info);

// ---- Packed weights

// One B, rearranged once for the context's kernels. It serves any number of rows of A.
typedef struct gd_weights gd_weights;

// `a_type` is the gd_dtype of the A that it will multiply. B is no longer needed when this returns.
GD_API gd_status gd_weights_pack(gd_context* context, const gd_matrix* b, int32_t a_type,
                                 gd_weights** weights);
GD_API void gd_weights_destroy(gd_weights* weights);

// The view to pass as B, with a row-major C.
GD_API gd_matrix gd_weights_matrix(const gd_weights* weights);

// Writes gd_weights_saved_size bytes to host memory.
GD_API size_t gd_weights_saved_size(const gd_weights* weights);
GD_API gd_status gd_weights_save(const gd_weights* weights, void* bytes, size_t size);

// Takes saved bytes back, and refuses those of other hardware or of another layout version. The CPU reads
// bytes that are aligned to 256, as mmap's are, in place: they must outlive the weights. Others are copied.
GD_API gd_status gd_weights_map(gd_context* context, const void* bytes, size_t size, gd_weights** weights);

#ifdef __cplusplus
}
#endif

#endif  // GEMMDISPATCH_GEMMDISPATCH_H_
