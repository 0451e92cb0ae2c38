#include "backends/cuda/emulator/threads.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/arithmetic.h"

namespace gd::emulator {

Index thread_index, block_index, block_size, grid_size;

namespace {

constexpr int kMaxCluster = 8;
constexpr int kMaxThreads = 512;
constexpr size_t kStackBytes = 64 << 10;
constexpr size_t kSharedBytes = 256 << 10;

// A barrier among the threads that have not returned.
struct Meeting {
  int expected = 0;
  int arrived = 0;
  int round = 0;

  void close_if_full() {
    if (arrived < expected) return;
    arrived = 0;
    ++round;
  }
  // Returns the round to wait out.
  int arrive() {
    const int joined = round;
    ++arrived;
    close_if_full();
    return joined;
  }
  void leave() {
    --expected;
    close_if_full();
  }
};

struct Warp {
  Meeting meeting;
  Offer offers[2][32];  // by turns, so that one meeting an exchange is enough
};

struct Block {
  char* shared = nullptr;
  Meeting meeting;
  std::vector<Warp> warps;
};

struct Thread {
  ucontext_t context;
  unsigned rank, index;
  const std::function<bool()>* waits_for;
  bool returned;
};

struct Cluster {
  std::vector<Block> blocks;
  std::vector<Thread> threads;
  Meeting meeting;
  Thread* current = nullptr;
  ucontext_t scheduler;
  const std::function<void()>* body = nullptr;
  const char* fault = nullptr;
} cluster;

char* map(size_t bytes, int protection) {
  return static_cast<char*>(
      mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
}

Block& own_block() { return cluster.blocks[cluster.current->rank]; }
Warp& own_warp() { return own_block().warps[cluster.current->index / 32]; }

void meet(Meeting& meeting) {
  const int round = meeting.arrive();
  wait_until([&] { return meeting.round != round; });
}

void thread_main() {
  (*cluster.body)();
  own_warp().meeting.leave();
  own_block().meeting.leave();
  cluster.meeting.leave();
  cluster.current->returned = true;
}

char* fresh_shared_memory(int rank, int bytes) {
  static char* const arena = [] {
    char* start = map(kSharedBytes * 2 * kMaxCluster, PROT_NONE);
    for (int i = 0; i < kMaxCluster; ++i)
      mprotect(start + 2 * i * kSharedBytes, kSharedBytes, PROT_READ | PROT_WRITE);
    return start;
  }();
  const size_t size = round_up(bytes, 16);
  return static_cast<char*>(std::memset(arena + (2 * rank + 1) * kSharedBytes - size, 0xff, size));
}

void start_cluster(const cuda::Grid& grid) {
  static char* const stacks = map(kStackBytes * kMaxThreads * kMaxCluster, PROT_READ | PROT_WRITE);
  cluster.meeting = {grid.cluster * grid.threads};
  cluster.blocks.resize(grid.cluster);
  for (int rank = 0; rank < grid.cluster; ++rank) {
    cluster.blocks[rank] = {fresh_shared_memory(rank, grid.shared_bytes),
                            {grid.threads},
                            std::vector<Warp>(grid.threads / 32, Warp{{32}})};
  }
  cluster.threads.resize(cluster.meeting.expected);
  for (unsigned i = 0; i < cluster.threads.size(); ++i) {
    Thread& thread = cluster.threads[i] = {.rank = i / grid.threads, .index = i % grid.threads};
    getcontext(&thread.context);
    thread.context.uc_stack = {.ss_sp = stacks + i * kStackBytes, .ss_size = kStackBytes};
    thread.context.uc_link = &cluster.scheduler;
    makecontext(&thread.context, thread_main, 0);
  }
}

// Gives a turn to each thread that can go on, and says whether there was one.
bool run_round(unsigned first_block) {
  bool progress = false;
  for (Thread& thread : cluster.threads) {
    if (thread.returned || (thread.waits_for != nullptr && !(*thread.waits_for)())) continue;
    cluster.current = &thread;
    thread_index.x = thread.index;
    block_index.x = first_block + thread.rank;
    swapcontext(&cluster.scheduler, &thread.context);
    progress = true;
  }
  return progress;
}

}  // namespace

absl::Status run_grid(const cuda::Grid& grid, const std::function<void()>& thread) {
  block_size.x = grid.threads;
  grid_size.x = grid.blocks;
  cluster.body = &thread;
  cluster.fault = nullptr;
  for (unsigned first = 0; first < grid.blocks; first += grid.cluster) {
    start_cluster(grid);
    while (cluster.fault == nullptr && run_round(first)) {
    }
    if (cluster.fault != nullptr) return absl::InternalError(cluster.fault);
    if (cluster.meeting.expected > 0) return absl::InternalError("the kernel's threads wait for each other");
  }
  return absl::OkStatus();
}

void fault(const char* reason) {
  cluster.fault = reason;
  wait_until([] { return false; });
}

char* shared_memory() { return own_block().shared; }
char* shared_memory(int rank) { return cluster.blocks.at(rank).shared; }

void wait_until(const std::function<bool()>& done) {
  if (done()) return;
  Thread& thread = *cluster.current;
  thread.waits_for = &done;
  swapcontext(&thread.context, &cluster.scheduler);
  thread.waits_for = nullptr;
}

void sync_block() { meet(own_block().meeting); }
void sync_warp() { meet(own_warp().meeting); }
void sync_cluster() { meet(cluster.meeting); }

const Offer* exchange_in_warp(const Offer& offer) {
  Warp& warp = own_warp();
  Offer* offers = warp.offers[warp.meeting.round % 2];
  offers[cluster.current->index % 32] = offer;
  meet(warp.meeting);
  return offers;
}

}  // namespace gd::emulator
