// gemmdb workload, and gemmdb import of the tuners other than ARM's.

#include <map>

#include "absl/strings/str_replace.h"
#include "tools/gemmdb_test.h"

namespace gd {
namespace {

using Calls = std::map<std::string, int>;

class FormatsTest : public GemmdbTest {
 protected:
  Calls calls(std::vector<std::string> files) const {
    files.insert(files.begin(), "workload");
    Calls calls;
    for (const auto& row : json(files)) calls[row["problem"]] = row["calls"];
    return calls;
  }

  nlohmann::json winner(const std::string& problem, const std::string& device) const {
    return json({"query", problem, "--device", device}).at(0);
  }

  const std::string data_ = source_path("tests/data/formats/");
};

TEST_F(FormatsTest, MklAndOneDnnLogsBecomeRowMajorProblems) {
  EXPECT_EQ(calls({data_ + "mkl_verbose.log", data_ + "onednn_verbose.log"}),
            (Calls{{"32,48,16,1,f32", 1},
                   {"20,96,64,1,f32,NT", 1},
                   {"30,50,70,1,f64,TN", 1},
                   {"8,24,16,5,f32", 2},
                   {"12,40,32,1,bf16,NT,out=f32", 1},
                   {"48,32,16,1,f32", 1},
                   {"20,96,64,1,f32,NT,bias,relu", 1},
                   {"30,50,70,1,f32,align_a=16", 1},
                   {"12,40,32,1,u8", 1}}));
}

TEST_F(FormatsTest, ALogMayBeMixedWithOutputAndCutShort) {
  write(
      "run.log",
      "{'epoch': 1}\r\n"
      "dnnl_verbose,create:cache_miss,cpu,matmul,gemm:jit,undef,src_f32::blocked:ab:f0,,,2x3:3x4:2x4,0.1\r\n"
      "dnnl_verbose,exec,cpu,matmul,gemm:jit,undef,src_bf16::blocked:abc:f0 wei_bf16::blocked:acb:f0 "
      "dst_f32::blocked:abc:f0,attr-post-ops:sum+eltwise_gelu_erf ,,6x2x8:1x8x4:6x2x4,0.1\r\n"
      "MKL_VERBOSE SGEMM(N,N,48,32");
  const CommandResult result = gemmdb({"workload", "run.log"});
  EXPECT_EQ(result.out, "problem,calls\n\"2,4,8,6,bf16,NT,out=f32,beta,broadcast_b,gelu\",1\n");
  EXPECT_TRUE(contains(result.err, "run.log: left out 1 call (line 4: the call is cut short)"));
}

// PyTorch 2.11 on an H100: two linear layers, x @ y, bmm, and x.T @ x.
TEST_F(FormatsTest, ARealCublasLtLogGivesTheCallsThatWereMade) {
  EXPECT_EQ(calls({data_ + "cublaslt_h100.log"}), (Calls{{"512,768,1024,1,f16,NT", 1},
                                                         {"512,768,1024,1,f16,NT,bias", 1},
                                                         {"300,501,203,1,bf16", 1},
                                                         {"128,128,64,12,f16", 1},
                                                         {"256,256,256,1,f32,TN", 1}}));
}

TEST_F(FormatsTest, CublasLtCallsCountOnceInEitherOrder) {
  const std::string linear =
      "[cublasLtMatmul] A=0X1 Adesc=[type=R_16BF rows=64 cols=96 ld=64] B=0X2 Bdesc=[type=R_16BF rows=64 "
      "cols=20 ld=64] "
      "Ddesc=[type=R_16BF rows=96 cols=20 ld=96] computeDesc=[computeType=COMPUTE_32F transa=OP_T "
      "epilogue=EPILOGUE_BIAS] beta=0\n";
  write(
      "lt.log",
      "[t][cublasLt][1][Api]" + linear + "[t][cublasLt][1][Trace]" + linear +
          "[t][cublasLt][1][Trace][cublasLtSSSMatmul] Adesc=[type=R_32F rows=4 cols=8 ld=8 order=ORDER_ROW] "
          "Bdesc=[type=R_32F rows=8 cols=12 ld=8] Ddesc=[type=R_32F rows=4 cols=12 ld=12 order=ORDER_ROW] "
          "computeDesc=[computeType=COMPUTE_32F_FAST_TF32] beta=1\n");
  EXPECT_EQ(calls({"lt.log"}), (Calls{{"20,96,64,1,bf16,NT,bias", 1}, {"4,12,8,1,f32,NT,beta,tf32", 1}}));
}

constexpr char kTunableOp[] =
    "Validator,PT_VERSION,2.14.0\nValidator,CUDA_DEVICE,9.0:Some GPU\n"
    "GemmAndBiasTunableOp_Half_TN,tn_96_20_64_ld_64_64_96,Gemm_Cublaslt_id_6_tile_20,0.5,BLAS_PARAMS: { a: "
    "1, b: 2 }\n"
    "GemmStridedBatchedTunableOp_float_NN,nn_24_8_16_B_5_ld_24_16_24,Gemm_Rocblas_-7,0.25\n"
    "ScaledGemmTunableOp_Float8_e4m3fnuz_Float8_e5m2_BFloat16_TN,tn_32_16_64_ld_64_64_32_rw_1_bias_None,"
    "Default,inf\n"
    "GemmTunableOp_Half_TN,tn_96_*_64,Default,1\n";

TEST_F(FormatsTest, TunableOpGivesShapesAndReferenceTimes) {
  write("results.csv", kTunableOp);
  EXPECT_EQ(calls({"results.csv"}), (Calls{{"20,96,64,1,f16,NT,bias", 1},
                                           {"8,24,16,5,f32", 1},
                                           {"16,32,64,1,e5m2,NT,b=e4m3,row_scale,col_scale", 1}}));
  const auto import = json({"import", "results.csv"});
  EXPECT_EQ(import["imported"], 2);
  EXPECT_EQ(import["skipped_parts"][0]["reason"], "line 5: \"inf\" is not a positive time");
  EXPECT_EQ(winner("20,96,64,1,f16,NT,bias", "Some GPU")["config"].dump(), R"({"id":6,"tile":20})");
  EXPECT_EQ(winner("8,24,16,5,f32", "Some GPU")["config"]["id"], -7);
}

TEST_F(FormatsTest, AWorkloadReadsBackWithItsCallsAndTuneTakesALog) {
  const std::string log = data_ + "onednn_verbose.log";
  ASSERT_EQ(gemmdb({"workload", log, log, "-o", "all.csv"}).exit_code, 0);
  EXPECT_EQ(calls({"all.csv", log})["48,32,16,1,f32"], 3);
  EXPECT_TRUE(fails({"workload", "all.csv", "-o", "./all.csv"}, 2, "would overwrite all.csv"));
  write("bad.csv", "problem;Calls\n8,8,8,1,f32;many\n");
  EXPECT_TRUE(fails({"workload", "bad.csv"}, 1, "bad.csv:2: \"many\""));
  write("one.log", "MKL_VERBOSE SGEMM(T,N,96,20,64,0x1,0x2,64,0x3,64,0x4,0x5,96) 47.74us\n");
  EXPECT_EQ(json({"tune", "one.log", "--budget", "20ms"})[0]["problem"], "20,96,64,1,f32,NT");
}

TEST_F(FormatsTest, Onnx2codeKeepsEveryParameterHoweverItWasSaved) {
  write("clean.csv", "nc,kc,mc,mr,nr,mv,nu,time\n512,256,64,4,16,2,8,2.5\n512,64,64,2,2,2,2,90\n");
  write("saved.csv",
        "\xEF\xBB\xBFTiling search\r\n\r\nTime; NC;KC;MC;MR;NR;MV;NU\r\n2,5;512;256;64;4;16;2;8\r\n;;;\r\n"
        "90;512;64;64;2;2;2;2\r\n1;512;x;64;2;2;2;2\r\n");
  EXPECT_TRUE(fails({"import", "clean.csv"}, 1, "give --problem"));
  EXPECT_TRUE(fails({"import", "clean.csv", "--problem", "512,512,512,1,f32"}, 1, "give --device"));
  EXPECT_TRUE(fails({"import", "clean.csv", "--problem", "512"}, 2, "expected M,N,K"));
  const auto import = json({"import", ".", "--problem", "512,512,512,1,f32", "--device", "i7"});
  EXPECT_EQ(import["imported"], 2);
  EXPECT_EQ(import["already_known"], 2);
  EXPECT_EQ(import["skipped_parts"][0]["reason"], "line 7: kc is \"x\", not a whole number");
  EXPECT_EQ(winner("512,512,512,1,f32", "i7")["config"].dump(),
            R"({"kc":256,"mc":64,"mr":4,"mv":2,"nc":512,"nr":16,"nu":8})");
}

TEST_F(FormatsTest, TheTunerTriesTheFastestImportedConfigThatItCanRun) {
  // No search would come upon these block sizes.
  write("tiles.csv", "nc,kc,mc,mr,nr,mv,nu,time\n32,41,64,999,16,2,8,1\n32,37,64,4,16,2,8,2\n");
  json({"import", "tiles.csv", "--problem", "64,64,64,1,f32", "--device", "cpu"});
  EXPECT_EQ(winner("64,64,64,1,f32", "cpu")["source"], "default");
  const CommandResult result = gemmdb({"tune", "64,64,64,1,f32", "--budget", "500ms", "--verbose"});
  EXPECT_TRUE(contains(result.err, "kc=37 lookahead=0 mc=64 mr=4 nc=32 nr=16"));
}

TEST_F(FormatsTest, NsightRunsAndMeansAreReadInNanoseconds) {
  write("raw.csv",
        "Annotation,Value,Metric,Kernel,GPU,Host,n,dtype,tile\n"
        "torch.mm,1000000,gpu__time_duration.sum,k,G,h,256,torch.float16,64\n"
        "torch.mm,3000000,gpu__time_duration.sum,k,G,h,256,torch.float16,64\n"
        "torch.mm,5,TFLOPS,k,G,h,256,torch.float16,64\n");
  write("means.csv",
        "Annotation,Metric,n,AvgValue,StdDev,Kernel,GPU,Normalized,NormalizationValue\n"
        "mine,gpu__time_duration.sum,128,0.5,,\"k<1, 2>\",G,torch,8000\n");
  EXPECT_TRUE(fails({"import", "means.csv"}, 1, "give --problem"));
  EXPECT_EQ(json({"import", ".", "--problem", "1,1,1,1,bf16"})["imported"], 2);
  const auto raw = winner("256,256,256,1,f16", "G");
  EXPECT_EQ(raw["time_ms"], 2);
  EXPECT_EQ(raw["config"]["tile"], 64);
  EXPECT_EQ(winner("128,128,128,1,bf16", "G")["time_ms"], 0.004);
}

TEST_F(FormatsTest, NsightAnnotationsStayApart) {
  write("raw.csv",
        "Annotation,Value,Metric,Kernel,GPU,n,dtype\n"
        "a@b,4000000,gpu__time_duration.sum,k,G,256,torch.float16\n"
        "a+b,2000000,gpu__time_duration.sum,k,G,256,torch.float16\n"
        "基线,3000000,gpu__time_duration.sum,k,G,256,torch.float16\n"
        "优化,1000000,gpu__time_duration.sum,k,G,256,torch.float16\n");
  EXPECT_EQ(json({"import", "raw.csv"})["imported"], 4);
  EXPECT_EQ(winner("256,256,256,1,f16", "G")["strategy"], "优化");
  EXPECT_EQ(winner("256,256,256,1,f16", "G")["time_ms"], 1);
}

TEST_F(FormatsTest, ClblastAndKernelTunerShareAFolder) {
  write("in/a", read(data_ + "clblast_xgemm_1_32.json"));
  write("in/b", absl::StrReplaceAll(read("in/a"), {{"xgemm_1", "xdot"}}));
  // Interrupted, and larger than other formats' files may be.
  write("in/c", R"({"device_name": "G", "kernel_name": "mm", "tune_params_keys": ["x", "mode"], "cache": {)" +
                    std::string(17 << 20, ' ') + R"(
    "1,fast": {"x": 1, "mode": "fast", "time": 3, "times": [2, 4]}, "2,fast": {"x": 2, "time": "InvalidConfig"},)");
  const auto import = json({"import", "in", "--problem", "64,64,64,1,f32"});
  EXPECT_EQ(import["imported"], 6);
  EXPECT_EQ(import["skipped"][0]["reason"], "its kernel, xdot, is not a GEMM");
  EXPECT_EQ(winner("128,128,128,1,f32", "pthread-haswell-AMD EPYC")["config"]["MWG"], 64);
  EXPECT_EQ(winner("64,64,64,1,f32", "G")["config"].dump(), R"({"mode_fast":1,"x":1})");

  write("t4", R"({"metadata": {"timeunit": "seconds"}, "results": [
    {"configuration": {"x": 1}, "invalidity": "correctness", "measurements": [{"name": "time", "value": 0.001}]},
    {"configuration": {"x": 2}, "invalidity": "correct", "measurements": [{"name": "time", "value": 0.5}]}]})");
  json({"import", "t4", "--problem", "64,64,64,1,f32", "--device", "T"});
  EXPECT_EQ(winner("64,64,64,1,f32", "T")["time_ms"], 500);
}

TEST_F(FormatsTest, RealResults) {
  const std::string samples = source_path("../shared/data/");
  if (!exists(samples)) GTEST_SKIP() << "no samples in " << samples;
  EXPECT_EQ(json({"import", samples + "tunableop"})["imported"], 346 + 1376);
  EXPECT_EQ(winner("64,32000,8192,1,f16,NT", "gfx942")["time_ms"], 0.182);
  EXPECT_EQ(calls({samples + "tunableop/derived_untuned0.csv"}).size(), 26);

  const std::string problem = "4096,4096,4096,1,f32", folder = samples + "kernel_tuner/";
  EXPECT_EQ(json({"import", folder, "--problem", problem})["imported"], 121);
  EXPECT_NEAR(winner(problem, "NVIDIA GeForce RTX 3090")["time_ms"], 5.6578, 1e-4);
  EXPECT_EQ(json({"import", folder + "xgemm_4096_rtx2080ti_exhaustive.csv", "--problem", problem, "--device",
                  "Ti"})["imported"],
            17956);
  EXPECT_EQ(winner(problem, "Ti")["time_ms"], 11.4828);
}

}  // namespace
}  // namespace gd
