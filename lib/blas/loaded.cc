#include "blas/loaded.h"

#include <link.h>

#include <climits>
#include <cstdio>

namespace gd::blas {
namespace {

// dlopen must not be called from inside dl_iterate_phdr, whose lock it takes in the other order.
bool path_of_library(int position, char (&path)[PATH_MAX]) {
  struct Search {
    int to_skip;
    char* path;
  } search{position, path};
  const auto visit = [](dl_phdr_info* library, size_t, void* erased) {
    Search& search = *static_cast<Search*>(erased);
    if (search.to_skip-- > 0) return 0;
    std::snprintf(search.path, PATH_MAX, "%s", library->dlpi_name);
    return 1;
  };
  return dl_iterate_phdr(visit, &search) != 0;
}

const void* base_of(const void* address) {
  Dl_info info{};
  dladdr(address, &info);
  return info.dli_fbase;
}

}  // namespace

uint64_t load_count() {
  uint64_t count = 0;
  const auto visit = [](dl_phdr_info* library, size_t, void* count) {
    *static_cast<uint64_t*>(count) = library->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(visit, &count);
  return count;
}

void* next_library_with(const char* symbol, int& position) {
  const void* const ours = base_of(reinterpret_cast<void*>(&load_count));
  for (char path[PATH_MAX]; path_of_library(position++, path);) {
    // The program itself has no name, and its handle would stand for all the global libraries.
    void* const library = path[0] == '\0' ? nullptr : dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    const void* const found = find_function<void>(library, symbol);
    if (found != nullptr && base_of(found) != ours) return library;
    dlclose(library);
  }
  return nullptr;
}

}  // namespace gd::blas
