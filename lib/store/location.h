#pragma once

#include <string>
#include <string_view>

namespace gd {

struct DatabaseLocation {
  std::string path;    // empty if nothing names one and there is no home folder
  bool named = false;  // by the user, so that a missing or unreadable file is an error
};

// `path` if it is not empty, else GEMMDISPATCH_DB, else gemmdispatch/gemm.db in the XDG data folder.
DatabaseLocation locate_database(std::string_view path);

// The folder `name` in GEMMDISPATCH_CACHE, else in gemmdispatch/ in the XDG cache folder. Empty if there is
// no home folder.
std::string locate_cache(const std::string& name);

}  // namespace gd
