// Memory that runs out, and memory that must not grow.
#include <sys/resource.h>

#include <iostream>
#include <thread>

#include "reliability/process.h"
#include "support/allocations.h"
#include "support/scale.h"

namespace gd::testing {
namespace {

using Memory = ProcessTest;

struct Pages {
  int64_t mapped = 0, resident = 0;

  Pages() {
    std::ifstream("/proc/self/statm") >> mapped >> resident;
    mapped *= getpagesize();
    resident *= getpagesize();
  }
};

// A context's whole life, which ends at its first failure.
gd_status use_a_context(Ones& tuned, Ones& other) {
  gd_context* context = nullptr;
  gd_weights* weights = nullptr;
  gd_plan* plan = nullptr;
  gd_status status = gd_context_create(nullptr, &context);
  if (status == GD_OK) status = tuned.multiply(context);
  if (status == GD_OK) status = gd_context_reload(context);
  if (status == GD_OK) status = gd_weights_pack(context, &other.view, GD_F32, &weights);
  const gd_matrix packed = gd_weights_matrix(weights);
  if (status == GD_OK) status = gd_plan_create(context, &other.view, &packed, 0, &other.out, nullptr, &plan);
  if (status == GD_OK)
    status = gd_plan_run(plan, 1, other.view.data, packed.data, 0, other.c.data(), nullptr);

  // The context must have come to no harm.
  const int64_t left = std::exchange(allocations_left, -1);
  EXPECT_TRUE(status != GD_OK || (tuned.right() && other.right()));
  EXPECT_TRUE(context == nullptr || tuned.multiplies(context));
  allocations_left = left;
  gd_plan_destroy(plan);
  gd_weights_destroy(weights);
  gd_context_destroy(context);
  return status;
}

TEST_F(Memory, AnyAllocationMayFail) {
  Ones tuned, other(kTunedSize - 9);
  int64_t refused = 0;
  for (int64_t successes = 0, left = -1; left < 0; successes += kSanitized ? 7 : 1) {
    // Failing in a thread's first call takes other paths.
    std::jthread([&] {
      allocations_left = successes;
      const gd_status status = use_a_context(tuned, other);
      left = std::exchange(allocations_left, -1);
      EXPECT_TRUE(status == GD_OK || status == GD_OUT_OF_MEMORY) << successes << ": " << gd_last_error();
      refused += status == GD_OUT_OF_MEMORY;
    });
  }
  EXPECT_GT(refused, 10);
}

TEST_F(Memory, ACallWithNoRoomToPackFailsAndTheNextWorks) {
  if (kSanitized) GTEST_SKIP() << "a sanitizer needs its address space";
  EXPECT_TRUE(in_a_child([] {
    Ones large(700);
    large.view = gd_column_major(large.view.data, GD_F32, 700, 700);
    gd_plan* plan = nullptr;
    ASSERT_EQ(gd_plan_create(nullptr, &large.view, &large.view, 0, &large.out, nullptr, &plan), GD_OK);
    rlimit limit{};
    getrlimit(RLIMIT_AS, &limit);
    const rlimit full{static_cast<rlim_t>(Pages().mapped), limit.rlim_max};
    setrlimit(RLIMIT_AS, &full);
    const gd_status status =
        gd_plan_run(plan, 1, large.view.data, large.view.data, 0, large.c.data(), nullptr);
    setrlimit(RLIMIT_AS, &limit);
    EXPECT_EQ(status, GD_OUT_OF_MEMORY);
    EXPECT_TRUE(large.multiplies());
  }));
}

TEST_F(Memory, StaysFlatOverDistinctShapes) {
  if (kSanitized) GTEST_SKIP() << "a sanitizer holds on to freed memory";
  EXPECT_TRUE(in_a_child([] {
    constexpr int64_t kSide = 256, kWarmUp = 10'000;
    Ones memory(kSide);
    int64_t warm = 0;
    const int64_t shapes = std::min(scaled(20'000), kSide * kSide * kSide - kWarmUp);
    for (int64_t i = 0; i < kWarmUp + shapes; ++i) {
      if (i == kWarmUp) warm = Pages().resident;
      // An odd factor visits every shape once, in a scattered order.
      const int64_t shape = i * 10'368'889 % (kSide * kSide * kSide);
      const int64_t m = 1 + shape % kSide, n = 1 + shape / kSide % kSide, k = 1 + shape / kSide / kSide;
      const gd_matrix a = gd_row_major(memory.ones.data(), GD_F32, m, k),
                      b = gd_row_major(memory.ones.data(), GD_F32, k, n),
                      c = gd_row_major(memory.c.data(), GD_F32, m, n);
      // Each is planned and cached, but few are worth the time of multiplying.
      ASSERT_EQ(gd_gemm(nullptr, i % 64 == 0 ? 1 : 0, &a, &b, 0, &c, nullptr), GD_OK);
    }
    const int64_t growth = Pages().resident - warm;
    std::cout << shapes << " shapes added " << growth / 1024 << " KiB to " << warm / 1024 << " KiB\n";
    EXPECT_LT(growth,
              8 << 20);  // a kept plan takes over 1 KiB, and packing may come to need a huge page or two
  }));
}

TEST_F(Memory, StaysFlatOverThreadsThatCallWhileTheyEnd) {
  if (kSanitized) GTEST_SKIP() << "a sanitizer holds on to freed memory";
  struct CallsAtItsEnd {
    Ones product{150};
    ~CallsAtItsEnd() { EXPECT_TRUE(product.multiplies()); }
  };
  EXPECT_TRUE(in_a_child([] {
    int64_t warm = 0;
    for (int i = 0; i < 320; ++i) {
      if (i == 20) warm = Pages().resident;
      std::jthread([] {
        thread_local CallsAtItsEnd last;
        last.product.view = gd_column_major(last.product.view.data, GD_F32, 150, 150);  // which needs packing
        EXPECT_TRUE(last.product.multiplies());
      });
    }
    EXPECT_LT(Pages().resident - warm, 3 << 20);
  }));
}

}  // namespace
}  // namespace gd::testing
