#include "support/allocations.h"

#include <cstdlib>
#include <new>

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++gd::testing::allocations;
  return gd::testing::allocations_left-- == 0 ? nullptr : std::malloc(bytes == 0 ? 1 : bytes);
}

void* operator new(size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
