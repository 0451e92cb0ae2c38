// Tests that need a process in which the library has never run: each is the child of one that only prepares
// files.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include "dispatch/backends.h"
#include "gemmdispatch/gemmdispatch.h"
#include "store/database.h"
#include "support/scratch.h"

namespace gd::testing {

inline constexpr int kTunedSize = 96;

// A product of ones, whose every element must be K.
struct Ones {
  explicit Ones(int size = kTunedSize)
      : ones(size * size, 1), c(ones.size()), view(gd_row_major(ones.data(), GD_F32, size, size)), out(view) {
    out.data = c.data();
  }
  Ones(const Ones&) = delete;

  gd_status multiply(gd_context* context = nullptr) {
    std::ranges::fill(c, 0);
    return gd_gemm(context, 1, &view, &view, 0, &out, nullptr);
  }
  bool right() const { return std::ranges::count(c, view.rows) == std::ssize(c); }
  bool multiplies(gd_context* context = nullptr) { return multiply(context) == GD_OK && right(); }

  // Where the default context takes its config from.
  std::string source() const {
    gd_plan* plan = nullptr;
    gd_plan_info info{.size = sizeof info};
    if (gd_plan_create(nullptr, &view, &view, 0, &out, nullptr, &plan) != GD_OK) return gd_last_error();
    gd_plan_describe(plan, &info);
    std::string text = info.source;
    gd_plan_destroy(plan);
    return text;
  }

  std::vector<float> ones, c;
  gd_matrix view, out;
};

// Its failed expectations count, as do a crash and a hang.
inline ::testing::AssertionResult in_a_child(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(1200);
    body();
    std::fflush(nullptr);
    _exit(::testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0 ? ::testing::AssertionSuccess()
                     : ::testing::AssertionFailure() << "wait status " << status;
}

// The default database has a winner for Ones().
class ProcessTest : public ScratchTest {
 protected:
  static constexpr int kThreads = 3;

  ProcessTest() {
    setenv("XDG_DATA_HOME", folder_.c_str(), 1);
    setenv("GEMMDISPATCH_THREADS", std::to_string(kThreads).c_str(), 1);
    for (const char* name : {"GEMMDISPATCH_DB", "GEMMDISPATCH_LOG", "GEMMDISPATCH_RECORD"}) unsetenv(name);

    const auto engine = open_engine("cpu").value();
    const Problem problem = make_problem(kTunedSize, kTunedSize, kTunedSize, 1, DType::kF32);
    const Config config = engine->candidates(problem, dense_strides(problem)).back();
    const Measurement run{.device = engine->device(),
                          .problem = problem,
                          .config = config,
                          .time_ms = 1,
                          .threads = kThreads,
                          .source = kOwnTuner,
                          .version = engine->version(config.strategy)};
    EXPECT_EQ(Database::open(database_, Database::Access::kWrite)->commit_tuning({run}, 0, 2),
              absl::OkStatus());
  }

  const std::string database_ = path("gemmdispatch/gemm.db");
};

}  // namespace gd::testing
