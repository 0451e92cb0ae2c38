#include "library.h"

namespace gd::python {

Context::Context(Device device, gemmdispatch::ContextOptions options) : device(device) {
  options.device = device.name();
  auto created = [&] {
    const nb::gil_scoped_release released;  // a busy database is waited for
    return gemmdispatch::Context::create(options);
  }();
  check(created.code());
  handle = *std::move(created);
}

void Context::reload() const {
  check([&] {
    const nb::gil_scoped_release released;
    return gd_context_reload(handle.get());
  }());
}

void Library::reload() const {
  for (const auto& [key, context] : contexts_) context.reload();
}

gd_context* Library::shared_context(Device device, int threads, gd_parallel_for parallel_for, void* pool) {
  const std::pair key(device.cuda_index, threads);
  auto found = contexts_.find(key);
  if (found == contexts_.end()) {
    // Opened before it is inserted, since other threads run meanwhile.
    Context opened(device, {.threads = threads, .parallel_for = parallel_for, .pool = pool});
    found = contexts_.emplace(key, std::move(opened)).first;
  }
  return found->second.handle.get();
}

}  // namespace gd::python
