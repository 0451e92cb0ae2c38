#include "blas/host.h"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <tuple>

#include "blas/loaded.h"
#include "blas/runtime.h"
#include "blas/threads.h"

namespace gd::blas {
namespace {

// A host's threads take a microsecond or two to start and to join, and ours a fraction of one.
constexpr uint64_t kLeastWeightForHostThreads = 1 << 21, kLeastWeightForOurThreads = 1 << 17;

void run_on_caller(void* /*pool*/, int64_t count, void (*task)(void*, int64_t), void* argument) {
  for (int64_t i = 0; i < count; ++i) task(argument, i);
}

std::array<char, 64> spell(const char* prefix, const char* name, const char* suffix) {
  std::array<char, 64> symbol;
  std::snprintf(symbol.data(), symbol.size(), "%s%s%s", prefix, name, suffix);
  return symbol;
}

bool is_set(const char* variable) {
  const char* const text = std::getenv(variable);
  return text != nullptr && *text != '\0' && std::strcmp(text, "0") != 0;
}

}  // namespace

struct Host::Found {
  Threads threads;
  std::tuple<HostRoutines<float>, HostRoutines<double>> routines = {};
  // A result is tuned for one thread count, so each count has its context: on our pool, and on the host's.
  std::atomic<gd_context*> contexts[2][kMaxThreads + 1] = {};

  gd_context* context(std::atomic<gd_context*>& slot, int count, gd_parallel_for parallel_for) {
    gd_context* context = slot.load(std::memory_order_acquire);
    if (context != nullptr) return context;
    gd_context* const opened = open_context(count, parallel_for, &threads);
    if (opened == nullptr || slot.compare_exchange_strong(context, opened)) return opened;
    close_context(opened);
    return context;
  }
};

void* Host::find_library() const {
  int position = 0;
  return next_library_with(spell(prefix_, "dgemm_", suffix_).data(), position);
}

template <typename Function>
Function* Host::find(void* library, const char* name) const {
  return find_function<Function>(library, spell(prefix_, name, suffix_).data());
}

Host::Found* Host::found() {
  Found* present = found_.load(std::memory_order_acquire);
  if (present != nullptr) return present;

  BlasThreading blas{.library = find_library()};
  if (blas.library != nullptr) {
    blas.thread_count = find<int()>(blas.library, "openblas_get_num_threads");
    if (blas.thread_count == nullptr)
      blas.thread_count = find_function<int()>(blas.library, "MKL_Get_Max_Threads");
    constexpr int kOwnPool = 1;  // not sequential, and not OpenMP
    if (auto* const kind = find<int()>(blas.library, "openblas_get_parallel"); kind && kind() == kOwnPool) {
      blas.run_members =
          find_function<std::remove_pointer_t<decltype(blas.run_members)>>(blas.library, "gotoblas_pthread");
    }
  }
  void* const memory = std::malloc(sizeof(Found));
  if (memory == nullptr) return nullptr;
  Found* const made = new (memory) Found{Threads(blas)};
  if (blas.library != nullptr && !is_set("GEMMDISPATCH_BLAS_ALL") && !is_set("GEMMDISPATCH_RECORD")) {
    const auto bind = [&]<typename Function>(Function*& routine, const char* name) {
      routine = find<Function>(blas.library, name);
    };
    auto& [floats, doubles] = made->routines;
    bind(floats.gemm, "sgemm_");
    bind(floats.gemv, "sgemv_");
    bind(doubles.gemm, "dgemm_");
    bind(doubles.gemv, "dgemv_");
  }
  if (found_.compare_exchange_strong(present, made)) return made;
  std::free(memory);
  return present;
}

template <typename Real>
const HostRoutines<Real>* Host::routines() {
  const Found* const host = found();
  if (host == nullptr) return nullptr;
  const auto& routines = std::get<HostRoutines<Real>>(host->routines);
  return routines.gemm != nullptr && routines.gemv != nullptr ? &routines : nullptr;
}
template const HostRoutines<float>* Host::routines();
template const HostRoutines<double>* Host::routines();

gd_context* Host::ask_for_context(uint64_t weight) {
  Found* const host = found();
  if (host == nullptr) return nullptr;
  const gd_parallel_for parallel_for = host->threads.parallel_for();
  const bool borrows = parallel_for != nullptr;
  if (const uint64_t least = borrows ? kLeastWeightForHostThreads : kLeastWeightForOurThreads;
      weight < least) {
    // It has the usual thread count, so that it finds the rows that were tuned with that.
    gd_context* const alone = host->context(alone_, host->threads.allowed(), run_on_caller);
    if (alone != nullptr) least_shared_weight_ = least;
    return alone;
  }
  const int count = host->threads.for_this_call();
  return host->context(host->contexts[borrows][count], count, parallel_for);
}

void Host::refuse(const char* routine, int64_t position) const {
  Xerbla* xerbla = xerbla_;
  if (xerbla == nullptr) xerbla = find<Xerbla>(find_library(), "xerbla_");
  // Little-endian, so a 32-bit xerbla reads the same number.
  if (xerbla != nullptr) return xerbla(routine, &position, std::strlen(routine));
  std::fprintf(stderr, "gemmdispatch: argument %d of %.*s is invalid\n", static_cast<int>(position),
               static_cast<int>(std::strcspn(routine, " ")), routine);
}

}  // namespace gd::blas
