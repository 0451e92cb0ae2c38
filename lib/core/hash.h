#pragma once

#include <cstdint>
#include <string_view>

namespace gd {

// FNV-1a. Its values are saved in files, so unlike a library's hash it must never change.
constexpr uint64_t stable_hash(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

}  // namespace gd
