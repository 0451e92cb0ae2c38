#include "tune/workload.h"

#include <gtest/gtest.h>

#include <map>

#include "absl/strings/match.h"
#include "tune/fresh_shapes.h"

namespace gd {
namespace {

// The problems, each after its class, or the error.
std::string read(std::string_view text, std::string_view dtype = "") {
  const absl::StatusOr<Workload> workload = parse_workload(text, "w.csv", dtype);
  if (!workload.ok()) return std::string(workload.status().message());
  std::string result;
  for (const auto& [problem, group, calls] : *workload) result += group + ":" + to_string(problem) + " ";
  return result;
}

TEST(Workload, ReadsBareLines) {
  EXPECT_EQ(read("1,2,3,4\n5.0,6.0,7.0\n8,9,10,1,f32,NT,relu\n", "half"),
            ":1,2,3,4,f16 :5,6,7,1,f16 :8,9,10,1,f32,NT,relu ");
}

TEST(Workload, ReadsColumnsByName) {
  EXPECT_EQ(
      read("\xEF\xBB\xBFShapes of 2026\r\n\r\nK;Batch Size;n;M;Class;note;DType\r\n3;4;2;1;tiny;x;BF16\r\n"),
      "tiny:1,2,3,4,bf16 ");
  EXPECT_EQ(read("m,n,k,trans_a,trans_b\n1,2,3,0,1\n4,5,6,T,N\n", "f32"), ":1,2,3,1,f32,NT :4,5,6,1,f32,TN ");
  for (const std::string names : {"TransposeA,TransposeB", "TA,TB", "a_t,b_t"})
    EXPECT_EQ(read("m,n,k," + names + "\n1,2,3,true,true\n", "f32"), ":1,2,3,1,f32,TT ") << names;
  EXPECT_EQ(read("M,N,K,B,dtype,layout\n1,2,3,1,f16,NT,bias\n"), ":1,2,3,1,f16,NT,bias ");
  EXPECT_EQ(read("calls,problem\n9,\"1,2,3,1,f64,TT\"\n"), ":1,2,3,1,f64,TT ");
}

TEST(Workload, NamesTheLineAndTheCause) {
  const std::pair<const char*, const char*> faults[] = {{"1,2,3,4\n", "--dtype"},
                                                        {"\"1,200\",2,3\n", "without separators"},
                                                        {"1O24,2,3,1,f32\n", "w.csv:1:"},
                                                        {"1,2,3,1,f32\nand so on\n", "w.csv:2:"},
                                                        {"M,N,depth\n1,2,3\n", "M, N and K"},
                                                        {"M,N,K,dtype\n", "holds no problem"}};
  for (const auto& [text, message] : faults)
    EXPECT_TRUE(absl::StrContains(read(text), message)) << read(text);
}

Workload gpu_suite() {
  const std::string path = GD_WORKLOADS "/gpu-suite.csv";
  return read_workload({&path, 1}, "").value();
}

TEST(FreshShapes, KeepTheClassesAndTheirCharacter) {
  const Workload suite = gpu_suite();
  std::map<std::string, int> surplus;
  for (const WorkloadItem& item : suite) surplus[item.group] -= 10;
  for (const auto& [p, group, calls] : fresh_shapes(suite, 10 * static_cast<int>(suite.size()), 7)) {
    SCOPED_TRACE(to_string(p));
    ++surplus[group];
    EXPECT_TRUE(validate(p).ok());
    for (const WorkloadItem& item : suite) EXPECT_FALSE(item.problem == p);
    const bool aligned = p.n % 8 == 0 && p.k % 8 == 0;
    EXPECT_TRUE(group != "misaligned" || (!aligned && size_of(p.a_type) == 2));
    EXPECT_TRUE(group != "aligned" || aligned);
    EXPECT_TRUE(group != "decode" || p.m <= 16);
  }
  for (const auto& [group, count] : surplus) EXPECT_EQ(count, 0) << group;
}

TEST(FreshShapes, FollowTheSeed) {
  const Workload suite = gpu_suite();
  EXPECT_EQ(to_string(fresh_shapes(suite, 9, 1)[0].problem), to_string(fresh_shapes(suite, 9, 1)[0].problem));
  EXPECT_NE(to_string(fresh_shapes(suite, 9, 1)[0].problem), to_string(fresh_shapes(suite, 9, 2)[0].problem));
}

}  // namespace
}  // namespace gd
