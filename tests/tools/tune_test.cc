// The two commands that measure: gemmdb tune and gemmbench.

#include <cmath>

#include "tools/gemmdb_test.h"

namespace gd {
namespace {

using TuneTest = GemmdbTest;

TEST_F(TuneTest, StoresTheWinnerThatQueryThenGives) {
  const nlohmann::json tuned = json({"tune", "48,40,56,1,HALF,nt", "--budget", "200ms"}).at(0);
  EXPECT_EQ(tuned["problem"], "48,40,56,1,f16,NT");
  EXPECT_EQ(tuned["configs_failed"], 0);

  const nlohmann::json answer = json({"query", "48,40,56,1,f16,NT", "--device", "cpu"}).at(0);
  EXPECT_EQ(answer["source"], "measured");
  for (const char* field : {"strategy", "config", "time_ms"}) EXPECT_EQ(answer[field], tuned[field]) << field;
}

TEST_F(TuneTest, TunesEachProblemOfAFileOnce) {
  write("shapes.csv", "4,4,4,1\r\n5,6,7,2\r\n4,4,4,1\r\n");
  const nlohmann::json tuned = json({"tune", "shapes.csv", "--dtype", "f32", "--budget", "2"});
  ASSERT_EQ(tuned.size(), 2);
  EXPECT_EQ(tuned[1]["problem"], "5,6,7,2,f32");
}

TEST_F(TuneTest, GoesOnPastAProblemThatDoesNotFit) {
  EXPECT_TRUE(fails({"tune", "9000000,9000000,1,1,f32", "4,4,4,1,f32", "--budget", "1s"}, 1, "GB of memory"));
  EXPECT_EQ(json({"query", "4,4,4,1,f32", "--device", "cpu"}).at(0)["source"], "measured");
}

TEST_F(TuneTest, SaysWhatTheBudgetDidNotReachAndGoesOnWithIt) {
  const std::vector<std::string> command = {"tune", "4,4,4,1,f32", "5,5,5,1,f32", "--budget", "1ns"};
  EXPECT_TRUE(fails(command, 1, "ran out before the last 1"));
  EXPECT_EQ(json(command).size(), 2);
}

TEST_F(TuneTest, RefusesBadInputBeforeCreatingADatabase) {
  EXPECT_TRUE(fails({"tune", "4,4,4,1"}, 2, "--dtype"));
  for (const char* budget : {"soon", "5min", "2 hours", "0", "inf"})
    EXPECT_TRUE(fails({"tune", "4,4,4,1,f32", "--budget", budget}, 2, "--budget")) << budget;
  EXPECT_TRUE(fails({"tune", "4,4,4,1,f32", "--dtype", "f61"}, 2, "unknown type"));
  EXPECT_TRUE(fails({"tune", "4x4x4"}, 1, "neither a file nor a problem"));
  EXPECT_TRUE(fails({"tune", "4,4,4,1,f32", "--device", "abacus"}, 2, "abacus"));
  EXPECT_TRUE(fails({"tune", "absent.csv"}, 1, "absent.csv"));
  EXPECT_TRUE(fails({"tune", "4,5,6,f32"}, 2, "write 4,5,6,1,f32"));
  EXPECT_TRUE(fails({"tune", "1..0,4,4,1,f32"}, 2, "\"1..0\" is no range"));
  EXPECT_TRUE(fails({"tune", "4,4,4,1,f32", "cpu"}, 1, "deepbench, "));
  EXPECT_TRUE(fails({"tune", "--stale"}, 1, "gemm.db"));
  EXPECT_FALSE(exists("gemm.db"));
}

// Races against fake_blas.c, which stands in OpenBLAS's place.
class GemmbenchTest : public GemmdbTest {
 protected:
  GemmbenchTest() {
    environment_.erase("GEMMDISPATCH_DB");
    environment_["GEMMBENCH_PEERS"] = GD_FAKE_PEERS;
  }

  nlohmann::json bench(std::vector<std::string> arguments) const {
    arguments.insert(arguments.end(), {"--peer", "openblas", "--seconds", "0.01", "--json"});
    const CommandResult result = run("gemmbench", arguments);
    EXPECT_EQ(result.exit_code, 0) << result.err;
    return nlohmann::json::parse(result.out);
  }
};

TEST_F(GemmbenchTest, GivesRatiosAndTheirMeansByClass) {
  write("w.csv", "class,M,N,K,B,dtype,layout\na,9,8,7,1,f32,NT\na,5,6,7,9,f32,TN\nb,4,4,4,1,f16,NN\n");
  const nlohmann::json results = bench({"w.csv", "--untuned"});
  const nlohmann::json& shapes = results["shapes"];
  ASSERT_EQ(shapes.size(), 3);
  EXPECT_EQ(shapes[0]["source"], "default");
  const double first = shapes[0]["ratio_to_best"], second = shapes[1]["ratio_to_best"];
  EXPECT_DOUBLE_EQ(
      first, shapes[0]["peers"]["OpenBLAS"]["time_ms"].get<double>() / shapes[0]["time_ms"].get<double>());
  EXPECT_TRUE(shapes[2]["ratio_to_best"].is_null()) << "the peer has no f16";
  EXPECT_NEAR(results["classes"][0]["ratio_to_best"].get<double>() / std::sqrt(first * second), 1, 1e-9);
  EXPECT_GT(shapes[0]["ceilings"]["peak"]["gflops"], 0);
}

TEST_F(GemmbenchTest, LeavesOutAPeerThatIsWrongOrCrashes) {
  const nlohmann::json shapes = bench({"4,4,13,1,f32", "4,4,17,1,f32", "4,4,4,1,f32"})["shapes"];
  EXPECT_TRUE(contains(shapes.at(0)["peers"]["OpenBLAS"]["error"], "wrong answer"));
  EXPECT_TRUE(contains(shapes.at(1)["peers"]["OpenBLAS"]["error"], "crashed"));
  EXPECT_GT(shapes.at(2)["ratio_to_best"], 0);
}

TEST_F(GemmbenchTest, RunsTheTunedConfig) {
  json({"tune", "20,20,20,1,f32", "--budget", "50ms", "--db", "tuned.db"});
  EXPECT_EQ(bench({"20,20,20,1,f32", "--db", "tuned.db"})["shapes"].at(0)["source"], "measured");
}

TEST_F(GemmbenchTest, DrawsFromAClassOfTheSuite) {
  const nlohmann::json shapes = bench({"--class", "Tiny", "--random", "2", "--seed", "5"})["shapes"];
  ASSERT_EQ(shapes.size(), 2);
  EXPECT_EQ(shapes[1]["class"], "tiny");
}

TEST_F(GemmbenchTest, RefusesWhatItCannotFind) {
  EXPECT_EQ(run("gemmbench", {"--class", "huge"}).exit_code, 2);
  EXPECT_EQ(run("gemmbench", {"--peer", "atlas"}).exit_code, 2);
  const CommandResult result = run("gemmbench", {"--db", "absent.db"});
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_TRUE(contains(result.err, "absent.db"));
}

}  // namespace
}  // namespace gd
