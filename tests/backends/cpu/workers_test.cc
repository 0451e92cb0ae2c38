#include "backends/cpu/workers.h"

#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "backends/cpu/crowding.h"
#include "gtest/gtest.h"

namespace gd::cpu {
namespace {

bool each_runs_once(int threads, int count, bool brief = false) {
  std::vector<int> runs(count);
  Workers{threads}.run(count, brief, [&](int64_t i) { ++runs[i]; });
  return std::ranges::count(runs, 1) == count;
}

// The caller's task holds it back until a worker has run the other. No task of the library waits like this.
template <class Body>
void on_a_worker(Body body) {
  std::atomic<bool> done = false;
  Workers{2}.run(2, false, [&](int64_t i) {
    if (i == 1) {
      body();
      done = true;
    }
    while (!done) std::this_thread::yield();
  });
}

template <class Body>
bool holds_in_a_child(Body body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

int64_t thread_count() { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); }

TEST(Workers, ServeManyCallersAtOnce) {
  std::atomic<int> wrong = 0;
  {
    std::vector<std::jthread> callers(16);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        for (int i = 0; i < 300; ++i) wrong += !each_runs_once(1 + i % 5, 1 + i % 13, i % 2 == 0);
      });
    }
  }
  EXPECT_EQ(wrong, 0);
}

TEST(Workers, StartAfreshInTheChildOfABusyProcess) {
  const std::jthread busy([](const std::stop_token& stop) {
    while (!stop.stop_requested()) Workers{3}.run(8, false, [](int64_t) {});
  });
  for (int i = 0; i < 20; ++i) {
    EXPECT_TRUE(holds_in_a_child([] {
      on_a_worker([] {});
      return thread_count() == 2 && each_runs_once(3, 7);
    }));
  }
}

TEST(Workers, LeaveTheWorkToTheCallerIfNoThreadCanStart) {
  EXPECT_TRUE(holds_in_a_child([] {
    pthread_attr_t impossible;
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, size_t{1} << 60);
    pthread_setattr_default_np(&impossible);
    return each_runs_once(4, 9) && each_runs_once(4, 4) && thread_count() == 1;
  }));
}

TEST(Workers, SleepWhenIdleAndWakeWithTheirAffinityIntact) {
  pid_t worker = 0;
  on_a_worker([&] { worker = gettid(); });
  ASSERT_NE(worker, gettid());
  const auto status = [&](const std::string& field) {
    std::ifstream file("/proc/self/task/" + std::to_string(worker) + "/status");
    std::string word;
    while (file >> word && word != field) continue;
    file >> word;
    return word;
  };
  // A worker that polled would sleep too, but never so long without waking.
  bool idle = false;
  for (int tries = 0; tries < 100 && !idle; ++tries) {
    const std::string sleeps = status("voluntary_ctxt_switches:");
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    idle = status("State:") == "S" && status("voluntary_ctxt_switches:") == sleeps;
  }
  EXPECT_TRUE(idle);
  on_a_worker([&] { EXPECT_EQ(gettid(), worker); });
  cpu_set_t ours, theirs;
  ASSERT_EQ(sched_getaffinity(0, sizeof ours, &ours), 0);
  ASSERT_EQ(sched_getaffinity(worker, sizeof theirs, &theirs), 0);
  EXPECT_TRUE(CPU_EQUAL(&ours, &theirs));
}

TEST(Crowding, RestsLongerWhileItLastsAndNotForOneBadWindow) {
  Crowding crowding;
  const auto rest_in_windows = [&](int percent_running) {
    return crowding.judge(Crowding::kWindow, Crowding::kWindow * percent_running / 100) / Crowding::kWindow;
  };
  for (const int percent : {100, 20, 95, 50, 100}) EXPECT_EQ(rest_in_windows(percent), 0);
  for (const int windows : {0, 2, 4, 8, 16, 16}) EXPECT_EQ(rest_in_windows(50), windows);
  EXPECT_EQ(rest_in_windows(99), 0);
}

TEST(Workers, RoundAsTheCallerDoes) {
  for (const int mode : {FE_TONEAREST, FE_UPWARD, FE_TONEAREST}) {
    fesetround(mode);
    on_a_worker([&] { EXPECT_EQ(fegetround(), mode); });
  }
}

}  // namespace
}  // namespace gd::cpu
