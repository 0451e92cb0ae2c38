#include "store/location.h"

#include <cstdlib>

namespace gd {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// The XDG specification says to ignore a relative path.
std::string our_folder(const char* variable, const char* below_home) {
  if (const std::string base = environment(variable); base.starts_with('/')) return base + "/gemmdispatch/";
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + below_home + "/gemmdispatch/";
}

}  // namespace

DatabaseLocation locate_database(std::string_view path) {
  if (!path.empty()) return {std::string(path), true};
  if (std::string named = environment("GEMMDISPATCH_DB"); !named.empty()) return {named, true};
  const std::string data = our_folder("XDG_DATA_HOME", "/.local/share");
  return {data.empty() ? "" : data + "gemm.db", false};
}

std::string locate_cache(const std::string& name) {
  if (const std::string named = environment("GEMMDISPATCH_CACHE"); !named.empty()) return named + "/" + name;
  const std::string cache = our_folder("XDG_CACHE_HOME", "/.cache");
  return cache.empty() ? "" : cache + name;
}

}  // namespace gd
