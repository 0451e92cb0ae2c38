// libgemmdispatch, which is opened by the first call.
#pragma once

#include <atomic>

#include "gemmdispatch/gemmdispatch.h"

namespace gd::blas {

// The most threads that the process may use: GEMMDISPATCH_THREADS, else its affinity and CPU quota.
int usable_threads();

// Without `parallel_for` it uses the library's own pool. A faulty database or setting is reported once and
// left out. Null if the library cannot be loaded at all.
gd_context* open_context(int threads, gd_parallel_for parallel_for, void* pool);
void close_context(gd_context* context);

// Is set before any context is returned.
extern std::atomic<decltype(&gd_gemm)> library_gemm;

// For the one matrix that the library has refused, as when memory has run out: BLAS has no way to fail.
void multiply_without_library(double alpha, const gd_matrix& a, const gd_matrix& b, double beta,
                              const gd_matrix& c);

inline bool try_multiply(gd_context* context, double alpha, const gd_matrix& a, const gd_matrix& b,
                         double beta, const gd_matrix& c) {
  return context != nullptr &&
         library_gemm.load(std::memory_order_relaxed)(context, alpha, &a, &b, beta, &c, nullptr) == GD_OK;
}

inline void multiply(gd_context* context, double alpha, const gd_matrix& a, const gd_matrix& b, double beta,
                     const gd_matrix& c) {
  if (!try_multiply(context, alpha, a, b, beta, c)) [[unlikely]]
    multiply_without_library(alpha, a, b, beta, c);
}

}  // namespace gd::blas
