#include "tune/workload.h"

#include <gtest/gtest.h>

#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "tune/fresh_shapes.h"
#include "tune/shard.h"
#include "tune/shipped_workloads.h"

namespace gd {
namespace {

// The problems, each after its class, or the error.
std::string read(std::string_view text, std::string_view dtype = "") {
  const absl::StatusOr<Workload> workload = parse_workload(text, "w.csv", dtype);
  if (!workload.ok()) return std::string(workload.status().message());
  std::string result;
  for (const WorkloadItem& item : *workload) result += item.group + ":" + to_string(item.problem) + " ";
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

TEST(Workload, ARangeGivesItsEndsAndThePowersOfTwoBetween) {
  EXPECT_EQ(read("3..20,5,6,1,f32\n"), ":3,5,6,1,f32 :4,5,6,1,f32 :8,5,6,1,f32 :16,5,6,1,f32 :20,5,6,1,f32 ");
  EXPECT_EQ(read("1..2,7..7,3..4\n", "f32"), ":1,7,3,1,f32 :1,7,4,1,f32 :2,7,3,1,f32 :2,7,4,1,f32 ");
  EXPECT_EQ(parse_workload("M,N,K,calls\n1..8,4,4,100\n", "", "f32")->back().calls, 25);
  for (const std::string range : {"9..3", "0..4", "1..", "..4", "1..2..3", "1..99999999999999"})
    EXPECT_TRUE(absl::StrContains(read(range + ",5,6,1,f32\n"), "is no range")) << range;
}

TEST(Workload, ManyRangesAreThinnedButKeepTheirCorners) {
  const Workload points = parse_workload("1..4096,1..4096,1..4096,1..64,f32\n", "", "").value();
  EXPECT_LE(points.size(), 64);
  EXPECT_GT(points.size(), 16);
  EXPECT_EQ(to_string(points.front().problem), "1,1,1,1,f32");
  EXPECT_EQ(to_string(points.back().problem), "4096,4096,4096,64,f32");
}

TEST(Workload, ARecordingMayBeCutAnywhereInItsLastLine) {
  const std::string whole = "problem,calls,time_ms\n\"1,2,3,1,f32\",10,2.5   \n";
  const std::string last = "\"4,5,6,1,f16,NT\",20,7.25";
  for (size_t length = 0; length <= last.size(); ++length) {
    const Workload workload = parse_workload(whole + last.substr(0, length), "", "").value();
    EXPECT_EQ(workload.size(), length > last.rfind('"') ? 2 : 1) << length;
    EXPECT_EQ(workload[0].time_ms, 2.5);
  }
  EXPECT_TRUE(absl::StrContains(read(whole + "\"4,5\n" + last), "w.csv:3:")) << "only the last line";
}

TEST(Workload, TakesADecimalCommaButNoAmbiguousCount) {
  EXPECT_EQ(parse_workload("problem;time_ms\n1,2,3,1,f32;2,5\n", "", "")->at(0).time_ms, 2.5);
  EXPECT_TRUE(absl::StrContains(read("problem;calls\n1,2,3,1,f32;1.000\n"), "without separators"));
}

TEST(Workload, RowsOfOneProblemAddUp) {
  WorkloadItem item{.calls = 10, .time_ms = 2};
  item.add({.calls = 30, .time_ms = 6});
  item.add({.calls = 40});
  EXPECT_EQ(item.calls, 80);
  EXPECT_EQ(item.time_ms, 16);
}

TEST(Workload, ReadsWhatItWrites) {
  const std::string csv =
      "problem,calls,time_ms,copies\n\"1,2,3,1,f32\",7,0.125,12\n\"4,5,6,1,f16,NT\",1,,1\n";
  EXPECT_EQ(format_workload(parse_workload(csv, "", "").value()), csv);
}

TEST(ShippedWorkloads, AllReadByNameInAnyType) {
  for (const std::string& name : std::vector<std::string>(absl::StrSplit(shipped_workload_names(), ", ")))
    EXPECT_TRUE(read_workload({&name, 1}, "").ok()) << name;
  EXPECT_EQ(shipped_workload("DeepBench", "")->size(),
            shipped_workload("deepbench-training", "")->size() +
                shipped_workload("deepbench-inference", "")->size());
  EXPECT_EQ(to_string(shipped_workload("bert", "bf16")->front().problem), "128,768,768,1,bf16,NT,bias");
  EXPECT_EQ(to_string(shipped_workload("bert", "i8")->front().problem), "128,768,768,1,i8,NT");
  EXPECT_TRUE(absl::IsNotFound(shipped_workload("ber", "").status()));
}

TEST(Shards, SplitEvenlyWhateverTheOrder) {
  const Workload whole = shipped_workload("deepbench-training", "").value();
  const Workload reversed(whole.rbegin(), whole.rend());
  std::multiset<std::string> seen;
  for (int index = 1; index <= 7; ++index) {
    Workload part = take_shard(whole, {index, 7});
    EXPECT_NEAR(part.size(), whole.size() / 7.0, 1);
    for (const WorkloadItem& item : part) seen.insert(to_string(item.problem));
    std::ranges::reverse(part);
    EXPECT_EQ(format_workload(part), format_workload(take_shard(reversed, {index, 7})));
  }
  for (const WorkloadItem& item : whole) EXPECT_EQ(seen.count(to_string(item.problem)), 1);
}

TEST(Shards, AreNamedFromOne) {
  EXPECT_EQ(shard_path("a.b/gemm.db", parse_shard("2/8").value()), "a.b/gemm.shard-2-of-8.db");
  EXPECT_EQ(shard_path("a.b/gemm", {1, 1}), "a.b/gemm.shard-1-of-1");
  for (const char* text : {"0/4", "5/4", "2", "1/2/3", "-1/4", "1/99999"})
    EXPECT_FALSE(parse_shard(text).ok()) << text;
}

Workload gpu_suite() { return shipped_workload("gpu-suite", "").value(); }

TEST(FreshShapes, KeepTheClassesAndTheirCharacter) {
  const Workload suite = gpu_suite();
  std::map<std::string, int> surplus;
  for (const WorkloadItem& item : suite) surplus[item.group] -= 10;
  for (const WorkloadItem& fresh : fresh_shapes(suite, 10 * static_cast<int>(suite.size()), 7)) {
    const Problem& p = fresh.problem;
    const std::string& group = fresh.group;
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
