// Measures what the library's threads cost on a crowded machine: twice as many busy processes as cores, with
// one thread each and then with all. It is no test, since it needs the machine to itself.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

#include "backends/cpu/cores.h"
#include "gemmdispatch/gemmdispatch.hpp"

namespace {

struct Shared {
  std::atomic<bool> stop;
  std::atomic<int64_t> calls;
};

[[noreturn]] void keep_busy(int size, int threads, Shared& shared) {
  using namespace gemmdispatch;
  const Context context = *Context::create({.threads = threads, .flags = GD_NO_DATABASE});
  const std::vector<float> ones(size * size, 1);
  std::vector<float> c(ones.size());
  int64_t calls = 0;
  for (const auto a = row_major(ones.data(), size, size); !shared.stop;)
    calls += context.gemm(a, a, row_major(c.data(), size, size)).ok();
  shared.calls += calls;
  _exit(0);
}

double calls_in_half_a_second(int size, int threads) {
  void* page = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Shared& shared = *new (page) Shared{};
  for (int i = 0; i < 2 * gd::cpu::usable_cores(); ++i) {
    if (fork() == 0) keep_busy(size, threads, shared);
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  shared.stop = true;
  while (wait(nullptr) > 0) continue;
  return shared.calls;
}

}  // namespace

int main() {
  std::puts("size  time with all threads / with one (median of 3)");
  for (const int size : {48, 64, 96, 128, 192, 768}) {
    std::vector<double> ratios(3);
    for (double& ratio : ratios) ratio = calls_in_half_a_second(size, 1) / calls_in_half_a_second(size, 0);
    std::ranges::sort(ratios);
    std::printf("%4d  %.2f\n", size, ratios[1]);
    std::fflush(stdout);
  }
}
