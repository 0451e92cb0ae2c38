#include "backends/cpu/cores.h"

#include <sched.h>

#include "support/scratch.h"

namespace gd::cpu {
namespace {

class QuotaTest : public ScratchTest {
 protected:
  int quota() const { return quota_cores(path("cgroup"), path("fs")).value_or(0); }
};

TEST_F(QuotaTest, TakesTheTightestAncestor) {
  write("cgroup", "0::/pods/app\n");
  write("fs/pods/app/cpu.max", "max 100000\n");
  EXPECT_EQ(quota(), 0);
  write("fs/cpu.max", "800000 100000\n");
  EXPECT_EQ(quota(), 8);
  write("fs/pods/cpu.max", "350000 100000\n");
  EXPECT_EQ(quota(), 3);
  write("fs/pods/app/cpu.max", "20000 100000\n");
  EXPECT_EQ(quota(), 1);
}

TEST_F(QuotaTest, ReadsVersionOneWhereAContainerSeesOnlyItsOwnGroup) {
  write("cgroup", "4:cpuset:/other\n3:cpu,cpuacct:/docker/abc\n");
  write("fs/cpu/cpu.cfs_period_us", "100000\n");
  write("fs/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(quota(), 0);
  write("fs/cpu/cpu.cfs_quota_us", "400000\n");
  EXPECT_EQ(quota(), 4);
}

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
