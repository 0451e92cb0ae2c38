// Runs a kernel's threads on the host, as coroutines that take turns. One cluster of blocks runs at a time.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "absl/status/status.h"
#include "backends/cuda/gpu.h"

namespace gd::emulator {

struct Index {
  unsigned x = 0;
};

// Of the thread whose turn it is.
extern Index thread_index, block_index, block_size, grid_size;

// Fails if the threads deadlock, or one of them calls `fault`. Shared memory starts out as NaN, and lies
// before an unmapped page.
absl::Status run_grid(const cuda::Grid& grid, const std::function<void()>& thread);

void fault(const char* reason);

// The shared memory of this block, or of another in its cluster.
char* shared_memory();
char* shared_memory(int rank);

// Lets other threads run until `done` holds.
void wait_until(const std::function<bool()>& done);

// Threads that have returned count as arrived.
void sync_block();
void sync_warp();
void sync_cluster();

// Every lane of the warp offers some words, and gets everybody's. They last until its next exchange.
using Offer = std::array<uint64_t, 6>;
const Offer* exchange_in_warp(const Offer& offer);

}  // namespace gd::emulator
