#include "backends/cpu/scratch.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "core/arithmetic.h"

namespace gd::cpu {
namespace {

constexpr size_t kPage = 64 << 10;  // the largest in use
constexpr size_t kHugePage = 2 << 20;

// A block that is meant to fill half of L2 does so only if it is physically contiguous: scattered small pages
// crowd some of the cache's sets.
size_t mapped_size(size_t bytes) {
  return round_up(std::max<size_t>(bytes, 1), bytes > kHugePage / 8 ? kHugePage : kPage);
}

void release(Scratch::Block& block) {
  if (block.data != nullptr) unmap_memory(block.data, block.bytes);
  block = {};
}

// Apart from its cleaner, so that it is still valid in a call from a later destructor.
constinit thread_local Scratch::Block kept[2];
constinit thread_local bool cleaned = false;

struct Cleaner {
  ~Cleaner() {
    std::ranges::for_each(kept, release);
    cleaned = true;
  }
};

}  // namespace

void* map_memory(size_t bytes) {
  const size_t size = mapped_size(bytes), slack = size >= kHugePage ? kHugePage : 0;
  void* mapped = mmap(nullptr, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  if (slack == 0) return mapped;
  const size_t skipped = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  char* aligned = static_cast<char*>(mapped) + skipped;
  if (skipped > 0) munmap(mapped, skipped);
  munmap(aligned + size, slack - skipped);
  madvise(aligned, size, MADV_HUGEPAGE);
  return aligned;
}

void unmap_memory(void* memory, size_t bytes) { munmap(memory, mapped_size(bytes)); }

Scratch::Scratch(Use use, size_t bytes) {
  if (bytes == 0) return;
  // Taken out while in use: a host's pool may run another GEMM on this thread while it waits for our tasks.
  home_ = &kept[static_cast<int>(use)];
  block_ = std::exchange(*home_, {});
  if (block_.bytes >= bytes) return;

  thread_local const Cleaner cleaner;
  release(block_);
  const size_t size = mapped_size(std::bit_ceil(bytes));
  block_.data = static_cast<char*>(map_memory(size));
  ok_ = block_.data != nullptr;
  if (ok_) block_.bytes = size;
}

Scratch::~Scratch() {
  if (home_ == nullptr) return;
  release(*home_);
  if (cleaned) release(block_);  // nothing would free it later
  *home_ = block_;
}

}  // namespace gd::cpu
