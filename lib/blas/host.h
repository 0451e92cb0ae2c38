// The BLAS whose calls we take. A process may have several, whose names differ: NumPy and SciPy bring one
// each.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "blas/tally.h"
#include "gemmdispatch/gemmdispatch.h"

namespace gd::blas {

// Its argument is an int64_t or an int32_t. Fortran passes the name's length last.
using Xerbla = void(const char* routine, const void* position, size_t length);

// A BLAS's Fortran routines. They get 64-bit integers, of which a 32-bit one reads the same on a
// little-endian processor.
template <typename Real>
struct HostRoutines {
  using Int = const int64_t*;
  void (*gemm)(const char*, const char*, Int m, Int n, Int k, const Real* alpha, const void* a, Int lda,
               const void* b, Int ldb, const Real* beta, void* c, Int ldc, size_t, size_t);
  void (*gemv)(const char*, Int m, Int n, const Real* alpha, const void* a, Int lda, const Real* x, Int incx,
               const Real* beta, Real* y, Int incy, size_t);
};

class Host {
 public:
  // Its dgemm is PREFIX dgemm_ SUFFIX. `xerbla` is the one that the linker found, if any.
  constexpr Host(const char* prefix, const char* suffix, Xerbla* xerbla)
      : prefix_(prefix), suffix_(suffix), xerbla_(xerbla) {}

  // For a product of this weight: its multiply-adds times an element's bytes. Null if the library cannot be
  // loaded.
  gd_context* context(uint64_t weight) {
    const bool light = weight < least_shared_weight_.load(std::memory_order_acquire);
    return light ? alone_.load(std::memory_order_relaxed) : ask_for_context(weight);
  }

  // Has the BLAS make a call that is not worth a plan. False if there is no such BLAS, or we are to take
  // every call.
  template <typename Real, typename Function, typename... Arguments>
  bool leave(Function HostRoutines<Real>::*routine, Arguments... arguments) {
    // A wrapper, such as a profiler's, may hand the call straight back.
    static constinit thread_local bool is_away = false;
    const HostRoutines<Real>* const all = routines<Real>();
    if (all == nullptr || is_away) return false;
    count_call(kLeft);
    is_away = true;
    (all->*routine)(arguments...);
    is_away = false;
    return true;
  }

  // Reports a bad argument, by its position in the Fortran routine.
  [[gnu::cold]] void refuse(const char* routine, int64_t position) const;

 private:
  struct Found;

  void* find_library() const;
  template <typename Function>
  Function* find(void* library, const char* name) const;
  Found* found();
  template <typename Real>
  const HostRoutines<Real>* routines();
  gd_context* ask_for_context(uint64_t weight);

  const char* prefix_;
  const char* suffix_;
  Xerbla* xerbla_;
  // A lighter product runs on the caller alone, with no questions to the host. It is 0 until `alone_` is set.
  std::atomic<uint64_t> least_shared_weight_ = 0;
  std::atomic<gd_context*> alone_ = nullptr;
  std::atomic<Found*> found_ = nullptr;  // by the first call
};

}  // namespace gd::blas
