// gemmdb sweep, profile and report.

#include <cmath>

#include "absl/strings/str_replace.h"
#include "store/database.h"
#include "tools/gemmdb_test.h"

namespace gd {
namespace {

using Json = nlohmann::json;

double sum(const Json& rows, const char* key) {
  double total = 0;
  for (const Json& row : rows) total += row[key].get<double>();
  return total;
}

class SweepTest : public GemmdbTest {};

TEST_F(SweepTest, TimesEveryCombinationThatMeansSomething) {
  const Json rows = json({"sweep", "--size", "32,16", "--k", "8", "--dtype", "F32,half", "--precision",
                          "exact,tf32", "--runs", "2", "--baseline", "f32"});
  ASSERT_EQ(rows.size(), 6);
  EXPECT_EQ(rows[0]["relative"], 1);
  EXPECT_EQ(rows[1]["series"], "f32 tf32");
  EXPECT_EQ(rows[1]["problem"], "16,16,8,1,f32,tf32");
  EXPECT_EQ(rows[5]["problem"], "32,32,8,1,f16");
  EXPECT_EQ(rows[5]["samples_ms"].size(), 2);
}

TEST_F(SweepTest, ThreadsStrategiesAndCachesAreAxes) {
  const Json rows = json({"sweep", "--size", "64", "--threads", "1,2", "--strategy", "reshaped,Native",
                          "--words", "bias+relu", "--runs", "1"});
  ASSERT_EQ(rows.size(), 4);
  EXPECT_EQ(rows[0]["strategy"], "Reshaped");
  EXPECT_EQ(rows[3]["strategy"], "Native");
  EXPECT_EQ(rows[3]["threads"], 2);
  EXPECT_EQ(rows[3]["problem"], "64,64,64,1,f32,bias,relu");
  EXPECT_TRUE(rows[3]["stddev_ms"].is_null());
  EXPECT_EQ(json({"sweep", "--size", "32", "--cache", "warm,cold", "--runs", "1"})[1]["cache"], "cold");
}

TEST_F(SweepTest, SavedResultsGiveTheirStatisticsAndPlots) {
  write(
      "saved.json",
      R"([{"device": "=Card", "axis": "size", "x": "1000", "series": "f32", "problem": "1000,1000,1000,1,f32",
    "threads": 0, "cache": "cold", "source": "default", "strategy": "S", "config": {"a": 1}, "samples_ms": [1, 2, 3, 10]}])");
  const Json row = json({"sweep", "--from", "saved.json", "--plot", "a.PNG"})[0];
  EXPECT_EQ(row["mean_ms"], 4);
  EXPECT_EQ(row["median_ms"], 2.5);
  EXPECT_EQ(row["tflops"], 0.5);
  EXPECT_NEAR(row["stddev_ms"], std::sqrt(50.0 / 3), 1e-9);
  EXPECT_NEAR(row["ci95_high_ms"], 10.496, 0.002);
  EXPECT_TRUE(read("a.PNG").starts_with("\x89PNG"));
  EXPECT_TRUE(contains(gemmdb({"sweep", "--from", "saved.json", "--csv", "--plot", "a.svg"}).out,
                       "\n'=Card,size,1000,f32,"));
  EXPECT_TRUE(contains(read("a.svg"), "</svg>"));
  write("again.json", "\xEF\xBB\xBF" + Json::array({row}).dump());
  EXPECT_EQ(json({"sweep", "--from", "again.json"})[0], row);
}

TEST_F(SweepTest, AFailureKeepsWhatWasMeasured) {
  const CommandResult result = gemmdb(
      {"sweep", "--size", "8", "--strategy", "auto,Nope", "--runs", "1", "--json", "--plot", "absent/a.png"});
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_TRUE(contains(result.err, "no strategy named Nope"));
  EXPECT_TRUE(contains(result.err, "absent/a.png"));
  EXPECT_EQ(Json::parse(result.out).size(), 1);
}

TEST_F(SweepTest, MistakesAreRefusedBeforeAnyTiming) {
  EXPECT_TRUE(fails({"sweep", "--m", "8"}, 2, "give --size"));
  EXPECT_TRUE(fails({"sweep", "--size", "8,x"}, 2, "--size has \"x\""));
  EXPECT_TRUE(fails({"sweep", "--size", "8", "--words", "none,bais"}, 2, "unknown word 'bais'"));
  EXPECT_TRUE(fails({"sweep", "--size", "8", "--plot", "a.pdf"}, 2, ".png or .svg"));
  EXPECT_TRUE(fails({"sweep", "--size", "8", "--baseline", "f16"}, 2, "there are 'f32'"));
  write("other.json", "[1]");
  EXPECT_TRUE(fails({"sweep", "--from", "other.json"}, 1, "other.json is not"));
}

// Out of order, with a wrapper, a GEMM of two kernels, another thread's launch, and the devices last.
constexpr char kTrace[] = R"({"traceEvents": [
{"ph": "X", "cat": "kernel", "name": "nvjet_tst_64x64", "ts": 50, "dur": 30, "args": {"device": 1, "correlation": 7,
 "grid": [200, 1, 1], "block": [256, 1, 1], "registers per thread": 64, "shared memory": 100000, "blocks per SM": 2, "est. achieved occupancy %": 0}},
{"ph": "X", "cat": "kernel", "name": "splitKreduce_kernel", "ts": 80, "dur": 10, "args": {"device": 1, "correlation": 8,
 "blocks per SM": 0.5, "est. achieved occupancy %": 50}},
{"ph": "X", "cat": "kernel", "name": "sm80_xmma_gemm_f32f32_ffma", "ts": 90, "dur": 10, "args": {"device": 1, "correlation": 9}},
{"ph": "X", "cat": "cuda_driver", "name": "launch", "pid": 1, "tid": 1, "ts": 12, "dur": 1, "args": {"correlation": 7}},
{"ph": "X", "cat": "cuda_runtime", "name": "launch", "pid": 1, "tid": 1, "ts": 14, "dur": 1, "args": {"correlation": 8}},
{"ph": "X", "cat": "cuda_runtime", "name": "launch", "pid": 1, "tid": 2, "ts": 14, "dur": 1, "args": {"correlation": 9}},
{"ph": "X", "cat": "cpu_op", "name": "aten::addmm", "pid": 1, "tid": 1, "ts": 11, "dur": 8, "args": {
 "Input Dims": [[101], [1000, 200], [200, 101], [], []], "Input Strides": [[1], [200, 1], [1, 200], [], []],
 "Input type": ["c10::Half", "c10::Half", "c10::Half", "Scalar", "Scalar"]}},
{"ph": "X", "cat": "cpu_op", "name": "aten::linear", "pid": 1, "tid": 1, "ts": 10, "dur": 10},
{"ph": "X", "cat": "user_annotation", "name": "ProfilerStep#1", "pid": 1, "tid": 1, "ts": 0, "dur": 100},
{"ph": "X", "cat": "gpu_user_annotation", "name": "ProfilerStep#1", "ts": 50, "dur": 50}],
"deviceProperties": [{"id": 0, "name": "Idle"}, {"id": 1, "name": "Card", "computeMajor": 9, "numSms": 100,
 "maxThreadsPerMultiprocessor": 2048, "regsPerMultiprocessor": 65536, "sharedMemPerMultiprocessor": 233472}]})";

class ProfileTest : public GemmdbTest {
 protected:
  ProfileTest() { write("trace.json", kTrace); }

  // Stores a winner of 0.01 ms, against a default of 0.02.
  void store(const std::string& device, const std::string& problem, const std::string& version = "1") {
    const std::string ours = "gd::cuda::(anonymous namespace)::";
    const Measurement run{
        .device = {"cuda", device, "sm_90", "sms=100 l2=50M"},
        .problem = *parse_problem(problem),
        .config = {"Staged"},
        .time_ms = 0.01,
        .source = kOwnTuner,
        .version = version,
        .launches = {{ours + "staged_gemm<__half, 16, 16>(P)", {50, 1, 1}, {128, 1, 1}, 90, 0, 0.5, 6},
                     {ours + "staged_gemm<float, 8, 8>(P)", {400, 1, 1}, {128, 1, 1}, 32, 0, 1, 2}}};
    ASSERT_TRUE(
        Database::open(path("gemm.db"), Database::Access::kWrite)->commit_tuning({run}, 0, 0.02).ok());
  }
};

TEST_F(ProfileTest, KernelsAreTiedToTheirGemmAndItsStoredTime) {
  store("Card", "1000,101,200,1,f16,NT,bias");
  const Json profile = json({"profile", "trace.json"});
  EXPECT_EQ(profile["gpus"].dump(), R"([{"id":1,"name":"Card"}])");
  EXPECT_DOUBLE_EQ(profile["tensor_core_ratio"], 0.6);
  EXPECT_DOUBLE_EQ(profile["occupancy"], (30 * 0.25 + 10 * 0.5) / 40);
  EXPECT_DOUBLE_EQ(profile["sm_efficiency"], (30 + 10 * 0.5) / 100);
  EXPECT_EQ(profile["launches"][0]["operator"], "aten::addmm");
  ASSERT_EQ(profile["gemms"].size(), 1);
  const Json& gemm = profile["gemms"][0];
  EXPECT_EQ(gemm["total_us"], 40);
  EXPECT_EQ(gemm["share"], 0.8);
  EXPECT_DOUBLE_EQ(gemm["tflops"], 1.01);
  EXPECT_EQ(gemm["saving_us"], 30);
  EXPECT_TRUE(contains(gemmdb({"profile", "trace.json", "--launches"}).out, "misaligned C"));
}

TEST_F(ProfileTest, StoredWinnersHaveTheSameView) {
  store("Card", "64,64,64,1,f16");
  store("Card", "64,64,64,1,f16", "2");
  const Json profile = json({"profile"});
  EXPECT_EQ(sum(profile["kernels"], "calls"), 2);
  EXPECT_EQ(profile["gemms"][0]["total_us"], 8);
  EXPECT_EQ(profile["tensor_core_ratio"], 0.75);
  EXPECT_EQ(profile["sm_efficiency"], 0.625);
  store("Other", "64,64,64,1,f16");
  EXPECT_TRUE(fails({"profile"}, 2, "choose with --device"));
}

TEST_F(ProfileTest, ReadsPaddle) {
  write(
      "paddle.json",
      R"json({"span_indx": "0", "deviceProperties": [{"id": 0, "name": "P", "smCount": 80}], "traceEvents": [
{"name": "ProfileStep#1[0.1 ms]", "pid": 1, "tid": "5(Python)", "ts": 0, "dur": 100, "ph": "X", "cat": "ProfileStep", "args": {"start_time": "0.000 us"}},
{"name": "matmul_v2[0.002 ms]", "pid": 1, "tid": "5(Python)", "ts": 10, "dur": 2, "ph": "X", "cat": "Operator", "args": {"start_time": "10.900 us",
 "input_shapes": {"X": [[4, 8, 32]], "Y": [[16, 32]]}, "input_dtypes": {"Y": ["FP16"], "X": ["FP16"]}}},
{"name": "launch[0.001 ms]", "pid": 1, "tid": "5(C++)", "ts": 12, "dur": 0.5, "ph": "X", "cat": "CudaRuntime", "args": {"start_time": "12.300 us", "correlation id": 3}},
{"name": "h884gemm[0.020 ms]", "pid": 0, "tid": 7, "ts": 20, "dur": 20, "ph": "X", "cat": "Kernel", "args": {"start_time": "20.000 us", "device": 0,
 "correlation id": 3, "blocks per SM": 1, "theoretical achieved occupancy %": 25}}, {}], "ExtraInfo": {}})json");
  const Json profile = json({"profile", "paddle.json"});
  EXPECT_EQ(profile["kernels"][0]["name"], "h884gemm");
  EXPECT_EQ(profile["occupancy"], 0.25);
  EXPECT_EQ(profile["sm_efficiency"], 0.2);
  EXPECT_EQ(profile["gemms"][0]["problem"], "32,16,32,1,f16,NT");
  EXPECT_EQ(profile["gemms"][0]["total_us"], 20);
}

TEST_F(ProfileTest, ABadTraceIsNamedWithItsFault) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "it is empty"},
      {std::string(kTrace, 500), "cut short"},
      {"{}", "no traceEvents"},
      {std::string(100000, '['), "nests"},
      {std::string("\x1f\x8b\x08\0\0", 5), "bad: unexpected end of file"}};
  for (const auto& [content, cause] : cases) {
    write("bad", content);
    EXPECT_TRUE(fails({"profile", "bad"}, 1, cause));
  }
}

TEST_F(ProfileTest, RealTraces) {
  const std::string samples = source_path("../shared/data/kineto/");
  if (!exists(samples)) GTEST_SKIP() << "no samples in " << samples;
  const struct {
    const char* name;
    double gemm_calls, kernels, gemm_kernels, gemm_us, tensor_cores;
  } traces[] = {{"h100_bert_small", 26, 60, 26, 197.598, 0.765},
                {"b200_llm_eager", 109, 768, 109, 784.762, 0.597},
                {"mi250_minitoy_train", 2, 14, 3, 37.12, 0.273},
                {"v100_resnet50_2021", 18, 8772, 36, 472, 0},
                {"a100_alexnet_no_shapes", 6, 79, 12, 2660, 0.170}};
  for (const auto& trace : traces) {
    SCOPED_TRACE(trace.name);
    const Json profile = json({"profile", samples + trace.name + ".pt.trace.json.gz"});
    EXPECT_EQ(sum(profile["gemms"], "calls"), trace.gemm_calls);
    EXPECT_EQ(sum(profile["kernels"], "calls"), trace.kernels);
    EXPECT_EQ(sum(profile["gemms"], "kernels"), trace.gemm_kernels);
    EXPECT_NEAR(sum(profile["gemms"], "total_us"), trace.gemm_us, 1e-3);
    EXPECT_NEAR(profile["tensor_core_ratio"], trace.tensor_cores, 1e-3);
  }
  EXPECT_EQ(sum(json({"workload", samples + "cpu_only_bmm.pt.trace.json.gz"}), "calls"), 106);
}

class PageTest : public ProfileTest {};

TEST_F(PageTest, RefusesToSayNothingOrToOverwriteItsInput) {
  store("Card", "8,8,8,1,f16");
  EXPECT_TRUE(fails({"report", "-o", "gemm.db"}, 2, "would overwrite"));
  environment_.clear();
  EXPECT_TRUE(fails({"report"}, 1, "nothing to report"));
}

TEST_F(PageTest, WorksInABrowserAndNamesStayText) {
  const std::string name = "</script><img src=x>";
  for (int m = 1; m <= 30; ++m) store(name, std::to_string(m) + ",64,64,1,f16", m == 1 ? "old" : "new");
  write("trace.json", absl::StrReplaceAll(kTrace, {{"nvjet_tst_64x64", name}}));
  json({"report", "--profile", "trace.json", "-o", "page.html"});
  EXPECT_FALSE(contains(read("page.html"), name));

  const std::string browser = "/usr/bin/chromium";
  if (!exists(browser)) GTEST_SKIP() << "no " << browser;
  write("page.html", read("page.html") + R"(<script>
    const winners = document.querySelector('.table'), filter = winners.querySelector('input');
    const top_row = () => winners.querySelector('td').textContent;
    const seen = [Object.keys(Chart.instances).length, document.images.length, top_row()];
    winners.querySelectorAll('.controls button')[1].click();
    seen.push(top_row());
    winners.querySelectorAll('th button')[2].click();
    seen.push(top_row());
    filter.value = '17,64';
    filter.dispatchEvent(new Event('input'));
    seen.push(top_row(), document.querySelector('.figures').textContent, document.querySelector('h2').textContent);
    document.title = seen.join('|');
  </script>)");
  // The sandbox does not start as root, and no name resolves, so the page must work offline.
  const CommandResult result =
      run(browser, {"--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
                    "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom", "file://" + path("page.html")});
  EXPECT_TRUE(
      contains(result.out.substr(0, 1000),
               "<title>3|0|1,64,64,1,f16|21,64,64,1,f16|30,64,64,1,f16|17,64,64,1,f16|30problems30runs"
               "2.00×gain over the default, geometric mean2.00×greatest gain1stale "
               "rows|&lt;/script&gt;&lt;img src=x&gt;"));
  EXPECT_TRUE(contains(result.out, "<td class=\"number\" title=\"1.01\">"));
}

}  // namespace
}  // namespace gd
