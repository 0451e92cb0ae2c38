#include "blas/threads.h"

#include <pthread.h>

#include <algorithm>
#include <cstdlib>

#include "blas/loaded.h"
#include "blas/runtime.h"

namespace gd::blas {
namespace {

// GNU OpenMP hangs in the child of a process that has used it.
constinit bool is_forked = false;
[[gnu::constructor]] void watch_for_forks() {
  pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
}

// The omp_in_parallel of each OpenMP runtime: Python packages bring one each.
constinit std::atomic<int (*)()> region_tests[8] = {};

void find_openmp_runtimes() {
  static constinit std::atomic<uint64_t> searched = 0;
  const uint64_t loads = load_count();
  if (searched == loads) return;
  int position = 0;
  while (void* const library = next_library_with("omp_in_parallel", position)) {
    auto* const found = find_function<int()>(library, "omp_in_parallel");
    for (auto& test : region_tests) {
      int (*present)() = nullptr;
      if (test.compare_exchange_strong(present, found) || present == found) break;
    }
  }
  searched = loads;
}

bool in_parallel_region() {
  // A runtime is loaded before its threads start, so each thread need look only once.
  static constinit thread_local bool has_looked = false;
  if (!has_looked) {
    find_openmp_runtimes();
    has_looked = true;
  }
  for (const auto& slot : region_tests) {
    auto* const test = slot.load(std::memory_order_acquire);
    if (test == nullptr) break;
    if (test() != 0) return true;
  }
  return false;
}

// 0 if it is unset or no count. Of OpenMP's list for nested regions, the first.
int count_in(const char* variable) {
  const char* const text = std::getenv(variable);
  return text == nullptr ? 0 : std::clamp<long>(std::strtol(text, nullptr, 10), 0, kMaxThreads);
}

// As in OpenBLAS and MKL, their own variables override OpenMP's. A host that counts has read that one itself.
int limit_of_environment(bool host_counts) {
  const int openblas = count_in("OPENBLAS_NUM_THREADS"), mkl = count_in("MKL_NUM_THREADS");
  const int openmp = host_counts || openblas > 0 || mkl > 0 ? 0 : count_in("OMP_NUM_THREADS");
  int limit = std::min(usable_threads(), kMaxThreads);
  for (const int count : {openblas, mkl, openmp}) {
    if (count > 0) limit = std::min(limit, count);
  }
  return limit;
}

}  // namespace

struct Threads::Job {
  void (*task)(void* argument, int64_t index);
  void* argument;
  int64_t first, end;
  int members;

  // A thread gets the same tasks in every call, so its cache may still hold their operands.
  void run_share(int rank, int team_size) const {
    for (int64_t i = first + rank; i < end; i += team_size) task(argument, i);
  }
};

Threads::Threads(const BlasThreading& blas) : blas_(blas) {
  // MKL loads its OpenMP runtime when it is first asked anything.
  if (blas.thread_count != nullptr) blas.thread_count();
  // The BLAS's runtime, or else the program's. Intel's and LLVM's have GNU's entry point too.
  for (void* const library : {blas.library, RTLD_DEFAULT}) {
    if (blas.run_members != nullptr || openmp_parallel_ != nullptr) break;
    openmp_parallel_ =
        find_function<std::remove_pointer_t<decltype(openmp_parallel_)>>(library, "GOMP_parallel");
    openmp_thread_count_ = find_function<int()>(library, "omp_get_max_threads");
    openmp_rank_ = find_function<int()>(library, "omp_get_thread_num");
    openmp_team_size_ = find_function<int()>(library, "omp_get_num_threads");
  }
  limit_ = limit_of_environment(blas.thread_count != nullptr || openmp_parallel_ != nullptr);
}

int Threads::allowed() const {
  if (limit_ == 1) return 1;
  if (blas_.thread_count != nullptr) return std::clamp(blas_.thread_count(), 1, limit_);
  return openmp_parallel_ != nullptr ? std::clamp(openmp_thread_count_(), 1, limit_) : limit_;
}

int Threads::for_this_call() const { return limit_ == 1 || in_parallel_region() ? 1 : allowed(); }

gd_parallel_for Threads::parallel_for() const {
  return blas_.run_members != nullptr || (openmp_parallel_ != nullptr && !is_forked) ? run_on_host : nullptr;
}

void Threads::run_on_host(void* self, int64_t count, void (*task)(void*, int64_t), void* argument) {
  const Threads& threads = *static_cast<const Threads*>(self);
  Job job{task, argument, 0, count, static_cast<int>(std::min<int64_t>(count, threads.for_this_call()))};
  if (job.members <= 1 || threads.parallel_for() == nullptr) return job.run_share(0, 1);
  threads.blas_.run_members != nullptr ? threads.run_on_openblas(job) : threads.run_on_openmp(job);
}

void Threads::run_on_openblas(Job& job) const {
  // While another of the program's threads has the pool, working alone beats waiting.
  while (openblas_busy_.exchange(true, std::memory_order_acquire)) {
    job.task(job.argument, job.first++);
    if (job.first == job.end) return;
  }
  struct Seat {
    const Job* job;
    int rank;
  } seats[kMaxThreads];
  for (int rank = 0; rank < job.members; ++rank) seats[rank] = {&job, rank};
  const auto member = [](void* erased) {
    const Seat& seat = *static_cast<Seat*>(erased);
    seat.job->run_share(seat.rank, seat.job->members);
  };
  blas_.run_members(job.members, member, seats, sizeof(Seat));
  openblas_busy_.store(false, std::memory_order_release);
}

void Threads::run_on_openmp(Job& job) const {
  std::pair<const Threads*, const Job*> shared(this, &job);
  const auto member = [](void* erased) {
    const auto [threads, job] = *static_cast<decltype(shared)*>(erased);
    job->run_share(threads->openmp_rank_(), threads->openmp_team_size_());
  };
  // The whole team, since GNU OpenMP ends the threads that a smaller one leaves out.
  openmp_parallel_(member, &shared, allowed(), 0);
}

}  // namespace gd::blas
