// gemmdb summary and export, against what ARM's own script made of the same results.

#include <algorithm>

#include "store/winner_table.h"
#include "tools/gemmdb_test.h"

namespace gd {
namespace {

using Json = nlohmann::json;

class ReportTest : public GemmdbTest {
 protected:
  ReportTest() { json({"import", results_}); }

  // With every run kept, the script lists them in the order of its folder.
  void expect_arm_files(const std::string& folder, const std::string& reference, bool in_order) const {
    const auto load = [&](const std::string& from, const std::string& name) {
      return Json::parse(read(from + "/" + name + ".json"));
    };
    const std::string expected_folder = source_path("tests/data/arm/" + reference);
    EXPECT_EQ(load(folder, "gemm_type_selection"), load(expected_folder, "gemm_type_selection"));
    for (const char* name : {"gemm_config_native", "gemm_config_reshaped", "gemm_config_reshapedonlyrhs"}) {
      Json actual = load(folder, name);
      Json expected = load(expected_folder, name);
      for (Json* file : {&actual, &expected}) {
        if (in_order) break;
        for (Json& runs : *file) std::sort(runs.begin(), runs.end());
      }
      EXPECT_EQ(actual, expected) << name;
    }
  }
};

TEST_F(ReportTest, ArmFilesEqualTheScripts) {
  EXPECT_EQ(json({"export", "--format", "arm", "best"})["files"].size(), 4);
  expect_arm_files("best", "expected", /*in_order=*/true);
  json({"export", "--format", "arm", "--all", "all"});
  expect_arm_files("all", "expected_debug", /*in_order=*/false);
}

TEST_F(ReportTest, SummaryEqualsTheScriptsLog) {
  const Json campaign = json({"summary"}).at(0);
  EXPECT_EQ(campaign["runs"], 180);
  const std::tuple<const char*, int, int, double> expected[] = {
      {"Native", 1, 2, 0.45175395145262565},
      {"Reshaped", 1, 3, 0.7284313590846835},
      {"ReshapedOnlyRHS", 3, 3, 0.9428090415820634}};
  ASSERT_EQ(campaign["strategies"].size(), 3);
  for (size_t i = 0; const auto& [name, wins, most_votes, deviation] : expected) {
    const Json& strategy = campaign["strategies"][i++];
    EXPECT_EQ(strategy["strategy"], name);
    EXPECT_EQ(strategy["runs"], 60);
    EXPECT_EQ(strategy["problems"], 5);
    EXPECT_EQ(strategy["wins"], wins);
    EXPECT_EQ(strategy["votes"][0]["votes"], most_votes);
    EXPECT_NEAR(strategy["votes_std"], deviation, 1e-12);
  }
  EXPECT_TRUE(
      contains(gemmdb({"summary"}).out, "100,100,30,1,f32      0.01525    39.34  Native k0=4 m0=4 n0=16"));
}

TEST_F(ReportTest, ToleranceSetsHowManyRunsAreKept) {
  EXPECT_EQ(json({"summary", "--tolerance", "0"})[0]["problems"][0]["within_tolerance"].size(), 3);
  EXPECT_EQ(json({"summary", "--tolerance", "1e6"})[0]["problems"][0]["within_tolerance"].size(), 36);
  EXPECT_TRUE(fails({"summary", "--tolerance", "nan"}, 2, "--tolerance"));
}

TEST_F(ReportTest, OverwritesOnlyWhenForcedAndNeverTheDatabase) {
  write("out/gemm_type_selection.json", "mine");
  EXPECT_TRUE(fails({"export", "--format", "arm", "out"}, 1, "--force"));
  EXPECT_EQ(read("out/gemm_type_selection.json"), "mine");
  EXPECT_FALSE(exists("out/gemm_config_native.json"));
  json({"export", "--format", "arm", "out", "--force"});
  expect_arm_files("out", "expected", /*in_order=*/true);

  EXPECT_TRUE(fails({"export", "--format", "csv", "./gemm.db", "--force"}, 2, "would overwrite gemm.db"));
}

TEST_F(ReportTest, DevicesAreNeverRankedTogether) {
  json({"import", results_ + "/native", "--device", "Mali"});
  EXPECT_EQ(json({"summary"}).size(), 2);
  EXPECT_TRUE(fails({"export", "--format", "arm", "out"}, 2, "choose with --device"));
  EXPECT_EQ(json({"export", "--format", "arm", "out", "--device", "mali"})["files"].size(), 2);
  EXPECT_EQ(Json::parse(read("out/gemm_type_selection.json"))["1024,1024,1024,1,F32"], "Native");
  EXPECT_TRUE(fails({"summary", "--device", "Adreno"}, 1, "'Mali'"));
}

TEST_F(ReportTest, CsvHoldsTheWinners) {
  json({"export", "--format", "csv", "winners.csv"});
  EXPECT_EQ(gemmdb({"export", "--format", "csv"}).out, read("winners.csv"));
  const DeviceWinners table = parse_winner_table(read("winners.csv"), "winners.csv").value().at(0);
  EXPECT_EQ(table.device.name, kArmDevice);
  ASSERT_EQ(table.winners.size(), 5);
  EXPECT_EQ(table.find("100,100,30,1,f32")[0].config, "Native k0=4 m0=4 n0=16");
}

}  // namespace
}  // namespace gd
