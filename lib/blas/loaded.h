// Finds symbols in all the libraries of this process. dlsym alone misses those that Python has loaded.
#pragma once

#include <dlfcn.h>

#include <cstdint>

namespace gd::blas {

// Grows whenever a library is loaded.
uint64_t load_count();

// Takes the libraries in the order of their loading, from `position` on, which it advances. Gives a handle of
// the next through which `symbol` is found, other than in this library; or null. The handle is never closed.
void* next_library_with(const char* symbol, int& position);

// Null if the library, which may be RTLD_DEFAULT, has none.
template <typename Function>
Function* find_function(void* library, const char* name) {
  auto* const function = reinterpret_cast<Function*>(dlsym(library, name));
  if (function == nullptr) dlerror();  // or the program would take the failure for its own
  return function;
}

}  // namespace gd::blas
