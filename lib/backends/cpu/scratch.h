#pragma once

#include <cstddef>
#include <cstdint>

namespace gd::cpu {

// Memory from the system, aligned to a page and in huge pages if it is large. Null on failure.
void* map_memory(size_t bytes);
void unmap_memory(void* memory, size_t bytes);

// Borrows a buffer that the thread keeps between calls, so that a warm call allocates nothing.
class Scratch {
 public:
  enum class Use : uint8_t { kPacking, kPartialSums };

  Scratch(Use use, size_t bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  bool ok() const { return ok_; }
  char* data() const { return block_.data; }

  struct Block {
    char* data = nullptr;
    size_t bytes = 0;
  };

 private:
  Block* home_ = nullptr;
  Block block_;
  bool ok_ = true;
};

}  // namespace gd::cpu
