#include "store/location.h"

#include <cstdlib>

namespace gd {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

DatabaseLocation locate_database(std::string_view path) {
  if (!path.empty()) return {std::string(path), true};
  if (std::string named = environment("GEMMDISPATCH_DB"); !named.empty()) return {named, true};
  // The XDG specification says to ignore a relative path.
  std::string data = environment("XDG_DATA_HOME");
  if (!data.starts_with('/')) {
    const std::string home = environment("HOME");
    if (home.empty()) return {};
    data = home + "/.local/share";
  }
  return {data + "/gemmdispatch/gemm.db", false};
}

}  // namespace gd
