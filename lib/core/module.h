// Opens our other shared objects. It needs the C library alone, so that the BLAS drop-in can use it too.
#pragma once

#include <dlfcn.h>

namespace gd {

// Looks on the run path of the library or program that this is linked into, and never unloads. Gives null
// on failure, and dlerror then says why.
//
// With LM_ID_BASE, dlmopen is dlopen by a name that sanitizers do not wrap. Through their wrapper the loader
// would search the sanitizer's run path in place of ours.
inline void* open_module(const char* file) {
  return dlmopen(LM_ID_BASE, file, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
}

// The module's function of that name. It fails in the same way.
inline void* module_entry(const char* file, const char* name) {
  void* const module = open_module(file);
  return module == nullptr ? nullptr : dlsym(module, name);
}

}  // namespace gd
