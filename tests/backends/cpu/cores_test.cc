#include "backends/cpu/cores.h"

#include <sched.h>

#include "gtest/gtest.h"

namespace gd::cpu {
namespace {

TEST(Cores, FollowAffinity) {
  cpu_set_t before, one{};
  ASSERT_EQ(sched_getaffinity(0, sizeof before, &before), 0);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(usable_cores(), 1);
  sched_setaffinity(0, sizeof before, &before);
}

}  // namespace
}  // namespace gd::cpu
