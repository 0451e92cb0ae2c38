// The library among an application's threads and forks, and under its floating-point mode.
#include <algorithm>
#include <atomic>
#include <cfenv>
#include <cstring>
#include <latch>
#include <thread>

#include "reliability/process.h"
#include "support/cases.h"
#include "support/scale.h"

namespace gd::testing {
namespace {

using Threads = ProcessTest;

TEST_F(Threads, MakeTheirFirstCallsTogether) {
  constexpr int kCallers = 128;
  EXPECT_TRUE(in_a_child([] {
    std::latch start(kCallers);
    std::vector<std::jthread> callers(kCallers);
    for (int i = 0; i < kCallers; ++i) {
      callers[i] = std::jthread([&, i] {
        Ones tuned, own(1 + i);
        start.arrive_and_wait();
        EXPECT_TRUE(i % 2 == 0 ? tuned.multiplies() && own.multiplies()
                               : own.multiplies() && tuned.multiplies());
        EXPECT_EQ(tuned.source(), "measured");
      });
    }
  }));
}

TEST_F(Threads, LeaveNothingLockedInTheChildOfAFork) {
  if (kSanitized) GTEST_SKIP() << "a sanitizer's own locks do not survive the fork";
  const std::function<void(int)> chores[] = {
      [](int) { EXPECT_TRUE(Ones(200).multiplies()); },
      [](int turn) { EXPECT_TRUE(Ones(1 + turn % 90).multiplies()); },
      [](int) { EXPECT_EQ(gd_context_reload(nullptr), GD_OK); },
      [](int) { std::jthread([] { EXPECT_TRUE(Ones(8).multiplies()); }); },
  };
  // The first forks of each round meet the others' first calls.
  for (int64_t round = 0; round < std::max<int64_t>(scaled(6), 1); ++round) {
    if (round % 2 == 1) setenv("GEMMDISPATCH_RECORD", path("shapes.csv").c_str(), 1);
    ASSERT_TRUE(in_a_child([&] {
      std::vector<std::jthread> busy;
      for (const auto& chore : chores) {
        busy.emplace_back([&](const std::stop_token& stop) {
          for (int turn = 0; !stop.stop_requested(); ++turn) chore(turn);
        });
      }
      for (int i = 0; i < 10; ++i) {
        ASSERT_TRUE(in_a_child([&] {
          alarm(30);
          for (const auto& chore : chores) chore(i);
          EXPECT_EQ(Ones().source(), "measured");
        }));
      }
    }));
    unsetenv("GEMMDISPATCH_RECORD");
  }
}

femode_t floating_point_mode() {
  std::feclearexcept(FE_ALL_EXCEPT);  // the flags share a register with it
  femode_t mode{};
  fegetmode(&mode);
  return mode;
}

// As a Fortran program that was built with -ffpe-trap runs.
TEST_F(Threads, KeepTheFloatingPointModeAndSpringNoTrap) {
  EXPECT_TRUE(in_a_child([] {
    std::fesetround(FE_TOWARDZERO);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    const femode_t before = floating_point_mode();
    EXPECT_TRUE(Ones().multiplies());
    for (int64_t index = 0; index < scaled(cases_per_cycle()); ++index) {
      const Problem p = make_case(seed(), index, 1 << 20).problem;
      const auto zeros = [](int64_t count) { return std::vector<double>(count + 1); };
      const std::vector<double> x = zeros(p.m * p.k * p.batch), y = zeros(p.k * p.n * p.batch),
                                z = zeros(p.m * p.n * p.batch);
      const auto view = [&](const std::vector<double>& data, DType type, bool turned, int64_t rows,
                            int64_t columns) {
        gd_matrix matrix = (turned ? gd_column_major : gd_row_major)(data.data(), static_cast<gd_dtype>(type),
                                                                     rows, columns);
        matrix.batch = p.batch;
        matrix.batch_stride = rows * columns;
        return matrix;
      };
      const gd_matrix a = view(x, p.a_type, p.trans_a, p.m, p.k), b = view(y, p.b_type, p.trans_b, p.k, p.n),
                      c = view(z, p.out_type, false, p.m, p.n);
      const gd_options options{.size = sizeof options, .activation = static_cast<int32_t>(p.activation)};
      const gd_status status = gd_gemm(nullptr, 1, &a, &b, p.reads_c ? 1 : 0, &c, &options);
      EXPECT_TRUE(status == GD_OK || status == GD_UNSUPPORTED) << gd_last_error();
    }
    const femode_t after = floating_point_mode();
    EXPECT_EQ(std::memcmp(&before, &after, sizeof before), 0);
  }));
}

}  // namespace
}  // namespace gd::testing
