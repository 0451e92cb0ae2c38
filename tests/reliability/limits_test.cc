// Input past each stated limit is refused, by a gemmdb that may have 1 GiB of memory unless the test allows
// more.
#include <zlib.h>

#include <functional>

#include "absl/strings/str_cat.h"
#include "formats/input_file.h"
#include "support/scale.h"
#include "tools/run_command.h"

namespace gd::testing {
namespace {

using ::testing::IsSubstring;
using Words = std::vector<std::string>;

std::string repeated(int64_t count, const std::string& text) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

std::string numbered(int64_t count, const char* before, const char* after) {
  std::string all;
  while (count-- > 0) absl::StrAppend(&all, before, count, after);
  return all;
}

class Limits : public CommandTest {
 protected:
  Limits() {
    environment_["GEMMDISPATCH_DB"] = "gemm.db";
    if (!kSanitized) memory_limit_ = int64_t{1} << 30;
  }

  // gzip reads members that follow each other as one stream.
  std::string compressed(const std::string& text) const {
    gzFile file = gzopen(path("member").c_str(), "wb");
    gzwrite(file, text.data(), text.size());
    gzclose(file);
    return read("member");
  }
  void write_compressed(const std::string& head, const std::string& body, int times) const {
    write("input", compressed(head) + repeated(times, compressed(body)));
  }

  void expect_refusal(const Words& command, const std::string& cause) const {
    const CommandResult result = gemmdb(command);
    EXPECT_EQ(result.exit_code, 1) << cause;
    EXPECT_PRED_FORMAT2(IsSubstring, cause, result.err.substr(0, 1000));
  }

  // A name for the device would load the GPU modules, whose libraries fill most of that address space.
  const Words import_ = {"import", "input", "--device", "cpu", "--problem", "8,8,8,1,f32"};
  const Words profile_ = {"profile", "input"};
  const Words workload_ = {"workload", "input"};
  const Words sweep_ = {"sweep", "--from", "input"};
};

TEST_F(Limits, OnTheSizeOfAFile) {
  const auto write_sparse = [&](const std::string& head, int64_t bytes) {
    write("input", head);
    std::filesystem::resize_file(path("input"), bytes);
  };
  write_sparse("nc,kc,mc,mr,nr,mv,nu,time\n", (16 << 20) + 1);
  expect_refusal(import_, "limit of 16 MiB");
  write_sparse(R"({"tune_params_keys": [)", (1 << 30) + 1);
  expect_refusal(import_, "limit of 1024 MiB");
  write_sparse(R"({"traceEvents": [)", InputFile::kMaxBytes + 1);
  expect_refusal(profile_, "limit of 32768 MiB");
  expect_refusal(sweep_, "limit of 256 MiB");
}

TEST_F(Limits, OnWhatAFileDecompressesTo) {
  constexpr int kMebibytes = 4096;
  write_compressed("M,N,K\n", repeated(1 << 10, "1,1,1" + std::string(1018, ' ') + "\n"), kMebibytes);
  expect_refusal(workload_, "limit of 64 MiB");

  InputFile file = InputFile::open(path("input"), /*max_bytes=*/20 << 20).value();
  int pieces = 0;
  for (; !file.piece().empty(); file.advance()) ++pieces;
  EXPECT_EQ(pieces, 20);
  EXPECT_TRUE(absl::IsOutOfRange(file.status()));

  write_compressed(R"({"traceEvents": [{"name": ")", std::string(1 << 20, 'x'), kMebibytes);
  expect_refusal(profile_, "a value is over 64 MiB");
}

TEST_F(Limits, OnNesting) {
  const std::string abyss(1 << 20, '[');
  for (const char* head : {R"({"tune_params_keys": )", R"({"kernel_family": )"}) {
    write("input", head + abyss);
    expect_refusal(import_, "nests over 64 deep");
  }
  write("input",
        R"({"Version": "arm_compute_version=v20.02", "tests": )" + abyss + std::string(1 << 20, ']') + "}");
  expect_refusal(import_, "too deep");
  write("input", R"({"traceEvents": )" + abyss);
  expect_refusal(profile_, "nests over 64 deep");
  expect_refusal(sweep_, "nests over 64 deep");
}

// Each of these files would otherwise take memory or time that grows as the square of its size.
TEST_F(Limits, OnNamesThatEveryRunWouldCopy) {
  const std::string name(1 << 20, 'x'), runs = repeated(20'000, R"({"time": 1},)");
  const std::string cache =
      R"(", "tune_params_keys": [], "cache": {)" + numbered(20'000, "\"", R"(": {"time": 1},)") + "}}";
  const std::string files[] = {
      R"({"kernel_name": ")" + name + cache,
      R"({"device_name": ")" + name + cache,
      R"({"kernel_family": "xgemm", "device": ")" + name + R"(", "results": [)" + runs + "]}",
      repeated(20'000, "GemmTunableOp_float_NN,nn_8_8_8,Default,1\n") + "Validator,PT_VERSION," + name,
      "Annotation,Metric,Kernel,GPU\n" + repeated(5000, "\n") + "Annotation,Metric,Kernel,GPU," + name,
  };
  for (const std::string& content : files) {
    write("input", content);
    expect_refusal(import_, "limit of 1024 bytes");
  }
  write("input", "nc,kc,mc,mr,nr,mv,nu" + repeated(300, ",x"));
  expect_refusal(import_, "more than 256 columns");
  write("input", repeated(20'000, "1,"));
  expect_refusal(workload_, "more than 16384 columns");
}

TEST_F(Limits, OnWhatANumberMayBe) {
  const auto write_times = [&](const std::string& time) {
    write("input", R"({"tune_params_keys": [], "cache": {"a": {"time": 1.5}, "b": {"time": )" + time + "}}}");
  };
  for (const char* time : {"NaN", "-Infinity", "1e-330"}) {
    write_times(time);
    EXPECT_PRED_FORMAT2(IsSubstring, "1 of its configs, which failed", gemmdb(import_).err) << time;
  }
  write_times("NaN.5");
  expect_refusal(import_, "Invalid number");
}

TEST_F(Limits, OnTheFaultsThatAreNamed) {
  write("input", "nc,kc,mc,mr,nr,mv,nu,time\n1,1,1,1,1,1,1,1\n" + repeated(5000, "x\n"));
  const CommandResult result = gemmdb(import_);
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_EQ(std::ranges::count(result.err, '\n'), 1001);
  EXPECT_PRED_FORMAT2(IsSubstring, "and 4000 more", result.err);
}

TEST_F(Limits, OnWhatATraceHolds) {
  write("input", R"({"traceEvents": [], "deviceProperties": [)" + repeated(5000, "{},") + "]}");
  expect_refusal(profile_, "limit of 4,096 devices");
  write("input", "[" + numbered(100'001, R"({"ph":"X","cat":"cpu_op","tid":)", "},") + "]");
  expect_refusal(profile_, "limit of 100,000 threads");
  if (kSanitized) return;
  write("input", "[" + numbered(1'000'001, R"({"ph":"X","cat":"cpu_op","name":")", "\"},") + "]");
  expect_refusal(profile_, "limit of a million distinct names");
}

TEST_F(Limits, OnThePointsOfASweep) {
  write("input", "[" + repeated(10'001, "{},") + "]");
  expect_refusal(sweep_, "more than 10000 points");
  const std::string list = numbered(101, "1", ",") + "2";
  EXPECT_PRED_FORMAT2(IsSubstring, "at most 10000 points",
                      gemmdb({"sweep", "--size", list, "--k", list}).err);
}

TEST_F(Limits, OnAProblemThatWouldNotFitInMemory) {
  expect_refusal({"tune", "4000000,4000000,4000000,1,f32"}, "GB of memory");
  if (!kSanitized) expect_refusal({"tune", "20000,20000,8,1,f32"}, "cannot allocate");
  EXPECT_PRED_FORMAT2(IsSubstring, "from 1 to 2^40", gemmdb({"query", "1099511627777,1,1,1,f32"}).err);
}

// It takes seconds and gigabytes to reach these.
class LargeLimits : public Limits {
 protected:
  void SetUp() override {
    if (scaled(1) < 10 || kSanitized) GTEST_SKIP() << "tools/test --soak runs it";
  }
  void allow_gibibytes(int64_t count) { memory_limit_ = count << 30; }
};

TEST_F(LargeLimits, OnTheProblemsOfAWorkload) {
  write("input", repeated(500'000, "1..8,1..8,1..8,1,f32\n"));
  EXPECT_PRED_FORMAT2(IsSubstring, "more than 4000000 problems", gemmdb(workload_).err);
}

TEST_F(LargeLimits, OnTheProblemsOfALog) {
  write("input", numbered(1'000'002, "MKL_VERBOSE SGEMM(N,N,1,", ",1,,,1,,1,,,1)\n"));
  expect_refusal(workload_, "limit of 1000000 distinct problems");
}

TEST_F(LargeLimits, OnTheNamesOfATrace) {
  const std::string most_of_a_name = repeated(52, compressed(std::string(1 << 20, 'x')));
  std::string trace = compressed("[");
  for (int i = 0; i < 20; ++i) {
    absl::StrAppend(&trace, compressed(R"({"ph":"X","cat":"cpu_op","name":")"), most_of_a_name,
                    compressed(absl::StrCat(i, "\"},")));
  }
  write("input", trace);
  expect_refusal(profile_, "limit of 256 MiB of distinct names");
}

TEST_F(LargeLimits, OnTheEventsOfATrace) {
  allow_gibibytes(2);
  write_compressed("[", repeated(100'000, R"({"ph":"X","cat":"kernel"},)"), 2000);
  expect_refusal(profile_, "limit of 50 million");
}

TEST_F(LargeLimits, OnTheValuesOfAResultFile) {
  allow_gibibytes(5);
  write("input", R"({"tune_params_keys": [)" + repeated(151, repeated(1'000'000, "0,")) + "]}");
  expect_refusal(import_, "over 150 million keys and values");
}

TEST_F(LargeLimits, OnTheRunsOfAnImport) {
  allow_gibibytes(5);
  const std::string result = R"({"time":1},)";
  write("input",
        R"({"kernel_family": "xgemm", "precision": 32, "arg_m": 8, "arg_n": 8, "arg_k": 8, "results": [)" +
            repeated(1'000'000, result) + "]}");
  Words command = import_;
  command.insert(command.end(), 10, "input");
  expect_refusal(command, "more than 10000000 runs");
  EXPECT_FALSE(std::filesystem::exists(path("gemm.db")));
}

}  // namespace
}  // namespace gd::testing
