// Other CPU libraries. They are loaded at run time and their few functions are declared by hand, so that
// gemmbench builds without them.
#pragma once

#include <dlfcn.h>

#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "core/backend.h"

namespace gd {

struct PeerCall {
  void* library;    // from dlopen
  Problem problem;  // a routine with no 16-bit output changes out_type to f32
  Strides strides;
  int loop_threads;  // that share a loop over the batch
  bool planned;      // our own calls skip the look-up, and so may the peer's

  template <typename Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(library, name));
  }
};

// A call's sizes, and its transposes as CBLAS numbers them.
struct Int32Shape {
  explicit Int32Shape(const PeerCall& call)
      : op_a(call.problem.trans_a ? 112 : 111),
        op_b(call.problem.trans_b ? 112 : 111),
        m(call.problem.m),
        n(call.problem.n),
        k(call.problem.k),
        lda(call.strides.lda),
        ldb(call.strides.ldb),
        ldc(call.strides.ldc) {}

  int op_a, op_b, m, n, k, lda, ldb, ldc;
};

// The plan takes B unpacked, even for a packed problem.
using Routine = absl::StatusOr<std::unique_ptr<Plan>> (*)(PeerCall& call);

absl::StatusOr<std::unique_ptr<Plan>> cblas_gemm(PeerCall& call);
absl::StatusOr<std::unique_ptr<Plan>> mkl_strided_batch(PeerCall& call);
absl::StatusOr<std::unique_ptr<Plan>> mkl_packed(PeerCall& call);
absl::StatusOr<std::unique_ptr<Plan>> onednn_matmul(PeerCall& call);
absl::StatusOr<std::unique_ptr<Plan>> onednn_sgemm(PeerCall& call);
absl::StatusOr<std::unique_ptr<Plan>> libxsmm_kernel(PeerCall& call);

inline absl::Status no_routine() { return absl::UnimplementedError("it has no routine for this problem"); }

inline bool all_types_are(const Problem& problem, DType type) {
  return problem.a_type == type && problem.b_type == type && problem.out_type == type;
}

// One way to call one library. Each runs in a process of its own, and the fastest stands for the library.
struct Method {
  const char* peer;  // in lower case, it is also its folder among the installed peers
  const char* file;
  const char* name;
  Routine routine;
  bool threaded;  // else the library has one thread, and a batch is a parallel loop
  // BLIS falls back to plain C on a CPU newer than itself, unless it is told which kernels to use.
  const char* blis_kernels = "";
  const char* family = "";  // how the device's family must begin
};

inline constexpr Method kMethods[] = {
    {"OpenBLAS", "libopenblas.so.0", "threaded", cblas_gemm, true},
    {"OpenBLAS", "libopenblas.so.0", "sequential", cblas_gemm, false},
    {"MKL", "libmkl_rt.so", "threaded", cblas_gemm, true},
    {"MKL", "libmkl_rt.so", "sequential", cblas_gemm, false},
    {"MKL", "libmkl_rt.so", "strided batch", mkl_strided_batch, true},
    {"MKL", "libmkl_rt.so", "packed", mkl_packed, true},
    {"BLIS", "libblis.so.4", "threaded", cblas_gemm, true},
    {"BLIS", "libblis.so.4", "sequential", cblas_gemm, false},
    {"BLIS", "libblis.so.4", "threaded zen3", cblas_gemm, true, "zen3", "avx"},
    {"BLIS", "libblis.so.4", "sequential zen3", cblas_gemm, false, "zen3", "avx"},
    {"BLIS", "libblis.so.4", "threaded skx", cblas_gemm, true, "skx", "avx512"},
    {"BLIS", "libblis.so.4", "sequential skx", cblas_gemm, false, "skx", "avx512"},
    {"oneDNN", "libdnnl.so.3", "matmul", onednn_matmul, true},
    {"oneDNN", "libdnnl.so.3", "sequential matmul", onednn_matmul, false},
    {"oneDNN", "libdnnl.so.3", "sgemm", onednn_sgemm, true},
    {"oneDNN", "libdnnl.so.3", "sequential sgemm", onednn_sgemm, false},
    {"LIBXSMM", "libxsmm.so.1", "one thread", libxsmm_kernel, true},
    {"LIBXSMM", "libxsmm.so.1", "parallel loop", libxsmm_kernel, false},
};

}  // namespace gd
