// Takes the place of backends/cpu/scratch.cc in a program that lists it among its sources. A buffer is full
// of NaN when it is borrowed, and ends at an unmapped page, which catches the masked stores that sanitizers
// miss.
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "backends/cpu/scratch.h"
#include "core/arithmetic.h"
#include "tune/inputs.h"

namespace gd::cpu {
namespace {

constexpr int64_t kArenaBytes = int64_t{1} << 30;
constexpr int64_t kGuardBytes = 1 << 20;
constexpr int64_t kAlignment = 64;
constexpr int64_t kMargin = 256;

bool is_poison(char byte) { return static_cast<std::byte>(byte) == kPoison; }

// One borrower at a time has it, so no host's pool may make calls from within a call.
char* arena_end(Scratch::Use use) {
  thread_local char* ends[2];
  char*& end = ends[static_cast<int>(use)];
  if (end == nullptr) {
    end = static_cast<char*>(map_memory(kArenaBytes + kGuardBytes)) + kArenaBytes;
    mprotect(end, kGuardBytes, PROT_NONE);
  }
  return end;
}

}  // namespace

// Only the pages that are touched take memory, so operands may have strides of many gigabytes.
void* map_memory(size_t bytes) {
  void* mapped =
      mmap(nullptr, bytes + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  madvise(mapped, bytes, MADV_NOHUGEPAGE);
  return mapped;
}

void unmap_memory(void* memory, size_t bytes) { munmap(memory, bytes + 1); }

Scratch::Scratch(Use use, size_t bytes) {
  if (bytes == 0) return;
  const int64_t size = round_up(static_cast<int64_t>(bytes), kAlignment);
  block_ = {arena_end(use) - size, bytes};
  std::memset(block_.data - kMargin, static_cast<int>(kPoison), kMargin + size);
}

Scratch::~Scratch() {
  const auto [data, bytes] = block_;
  if (data == nullptr) return;
  if (std::all_of(data - kMargin, data, is_poison) &&
      std::all_of(data + bytes, data + round_up(static_cast<int64_t>(bytes), kAlignment), is_poison)) {
    return;
  }
  std::fputs("a write outside a scratch buffer\n", stderr);
  std::abort();
}

}  // namespace gd::cpu
