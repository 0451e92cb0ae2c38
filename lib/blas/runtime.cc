// Nothing here or in the rest of the drop-in takes a lock: threads that race all do the work, and agree on
// it. So a first call may come from a library's constructor, or while another thread forks.
#include "blas/runtime.h"

#include <cstdio>

#include "blas/loaded.h"
#include "blas/plain_loop.h"
#include "core/module.h"

namespace gd::blas {

constinit std::atomic<decltype(&gd_gemm)> library_gemm = nullptr;

namespace {

constinit std::atomic<void*> library = nullptr;
constinit std::atomic<bool> library_is_missing = false;

#define GD_FUNCTION(name) find_function<decltype(name)>(library, #name)

class Warning {
 public:
  void say_once(const char* cause, const char* consequence) {
    if (!said_.exchange(true)) std::fprintf(stderr, "gemmdispatch: %s; %s\n", cause, consequence);
  }

 private:
  std::atomic<bool> said_ = false;
};

constinit Warning bad_threads, bad_database, bad_setting, slow_loop;
constexpr char kSlowLoop[] = "computing with a slow loop";

bool load_library() {
  if (library != nullptr || library_is_missing) return !library_is_missing;
  void* const opened = open_module(GD_RUNTIME_FILE);
  // A program may already have loaded an older release under the same name.
  if (opened == nullptr || dlsym(opened, "gd_context_threads") == nullptr) {
    slow_loop.say_once(dlerror(), kSlowLoop);
    library_is_missing = true;
    return false;
  }
  library_gemm = find_function<decltype(gd_gemm)>(opened, "gd_gemm");
  library = opened;
  return true;
}

const char* last_error() { return library != nullptr ? GD_FUNCTION(gd_last_error)() : ""; }

}  // namespace

int usable_threads() {
  static constinit std::atomic<int> known = 0;
  if (known == 0 && load_library()) {
    const gd_context_options options{.size = sizeof options, .flags = GD_NO_DATABASE, .isa = "portable"};
    gd_context* context = nullptr;
    int32_t threads = 1;
    if (GD_FUNCTION(gd_context_create)(&options, &context) == GD_OK) {
      GD_FUNCTION(gd_context_threads)(context, &threads);
      close_context(context);
    } else {
      bad_threads.say_once(last_error(), "using one thread");
    }
    known = threads;
  }
  return known == 0 ? 1 : known.load();
}

gd_context* open_context(int threads, gd_parallel_for parallel_for, void* pool) {
  if (!load_library()) return nullptr;
  gd_context_options options{.size = sizeof options,
                             .flags = GD_NO_OVERLAP_CHECK | GD_NO_WAITING,
                             .threads = threads,
                             .parallel_for = parallel_for,
                             .pool = pool};
  gd_context* context = nullptr;
  const auto create = [&] { return GD_FUNCTION(gd_context_create)(&options, &context); };
  gd_status status = create();
  if (status == GD_INVALID_ARGUMENT) {
    bad_setting.say_once(last_error(), "using the portable kernels");
    options.isa = "portable";
    status = create();
  }
  if (status == GD_DATABASE_ERROR) {
    bad_database.say_once(last_error(), "going on with untuned defaults");
    options.flags |= GD_NO_DATABASE;
    create();
  }
  return context;
}

void close_context(gd_context* context) { GD_FUNCTION(gd_context_destroy)(context); }

void multiply_without_library(double alpha, const gd_matrix& a, const gd_matrix& b, double beta,
                              const gd_matrix& c) {
  slow_loop.say_once(last_error(), kSlowLoop);
  plain_loop(alpha, a, b, beta, c);
}

}  // namespace gd::blas
