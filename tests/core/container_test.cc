#include "core/container.h"

#include "support/scratch.h"

namespace gd {
namespace {

class ContainerTest : public ScratchTest {
 protected:
  int64_t quota() const { return container_.cores().value_or(0); }

  const Container container_{path("cgroup"), path("fs")};
};

TEST_F(ContainerTest, TakesTheTightestAncestor) {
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

TEST_F(ContainerTest, ReadsVersionOneWhereAContainerSeesOnlyItsOwnGroup) {
  write("cgroup", "4:cpuset:/other\n3:cpu,cpuacct:/docker/abc\n");
  write("fs/cpu/cpu.cfs_period_us", "100000\n");
  write("fs/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(quota(), 0);
  write("fs/cpu/cpu.cfs_quota_us", "400000\n");
  EXPECT_EQ(quota(), 4);
}

TEST_F(ContainerTest, ReadsTheMemoryLimitInEitherVersion) {
  write("cgroup", "0::/job/step\n");
  write("fs/job/step/memory.max", "max\n");
  EXPECT_EQ(container_.memory_bytes(), std::nullopt);
  write("fs/job/memory.max", "8589934592\n");
  EXPECT_EQ(container_.memory_bytes(), 8589934592);

  write("cgroup", "9:memory:/job\n");
  write("fs/memory/memory.limit_in_bytes", "9223372036854771712\n");
  write("fs/memory/job/memory.limit_in_bytes", "1073741824\n");
  EXPECT_EQ(container_.memory_bytes(), 1073741824);
}

}  // namespace
}  // namespace gd
