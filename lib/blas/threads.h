// Whose threads run a product. A second spinning pool beside the host's costs more than better kernels gain,
// so we borrow those that the displaced BLAS would have used.
#pragma once

#include <atomic>
#include <cstdint>

#include "gemmdispatch/gemmdispatch.h"

namespace gd::blas {

inline constexpr int kMaxThreads = 1024;

// What the displaced BLAS offers. Any of them may be null.
struct BlasThreading {
  void* library = nullptr;
  int (*thread_count)() = nullptr;
  // OpenBLAS's pool: calls member(argument + i * stride) on `count` threads, for each i below it.
  int (*run_members)(int count, void (*member)(void*), void* argument, int stride) = nullptr;
};

class Threads {
 public:
  explicit Threads(const BlasThreading& blas);

  // How many threads the host allows now, wherever the caller is.
  int allowed() const;
  // The same, but 1 inside a parallel region.
  int for_this_call() const;

  // For a context whose pool is this object. Null if the host has no threads to lend.
  gd_parallel_for parallel_for() const;

 private:
  struct Job;

  static void run_on_host(void* self, int64_t count, void (*task)(void*, int64_t), void* argument);
  void run_on_openblas(Job& job) const;
  void run_on_openmp(Job& job) const;

  BlasThreading blas_;
  int limit_;  // from the environment
  int (*openmp_thread_count_)() = nullptr;
  int (*openmp_rank_)() = nullptr;
  int (*openmp_team_size_)() = nullptr;
  void (*openmp_parallel_)(void (*member)(void*), void* argument, unsigned count, unsigned flags) = nullptr;
  mutable std::atomic<bool> openblas_busy_ = false;
};

}  // namespace gd::blas
