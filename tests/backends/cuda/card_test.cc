// What only a real card can show: streams, graphs, overlapping kernels, huge offsets and the profiler.
#include <cuda_runtime_api.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <set>
#include <thread>

#include "backends/cuda/directed_cases.h"
#include "dispatch/backends.h"
#include "gemmdispatch/gemmdispatch.hpp"
#include "tune/trial.h"

namespace gd {
namespace {

using ::testing::HasSubstr;

// Shapes on which each strategy is a contender, with and without a workspace.
constexpr const char* kProblems[] = {
    "1,512,1024,1,f16,NT", "16,1024,2048,1,bf16,NT", "300,501,203,1,f16",        "4,4,4,3000,f32",
    "5,6,70000,1,f32,TN",  "256,256,256,1,f64",      "128,256,256,1,f16,NT,silu"};

class Stream {
 public:
  Stream() { cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { cudaStreamDestroy(stream_); }
  cudaStream_t get() const { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
};

// Lets a Trial check whatever a function does.
class Running : public Plan {
 public:
  explicit Running(std::function<absl::Status(Operands)> body) : body_(std::move(body)) {}
  absl::Status run(const Operands& operands) const override { return body_(operands); }

 private:
  std::function<absl::Status(Operands)> body_;
};

// Through the public interface. A graph that captures this outlives the context.
absl::Status call_new_context(const Problem& p, const Operands& operands) {
  auto context = gemmdispatch::Context::create({.device = "cuda", .flags = GD_NO_DATABASE});
  if (!context.ok()) return absl::InternalError(context.message());
  const gd_dtype type = p.a_type == DType::kF16    ? GD_F16
                        : p.a_type == DType::kBF16 ? GD_BF16
                        : p.a_type == DType::kF32  ? GD_F32
                                                   : GD_F64;
  const auto view = [&](auto* data, int64_t rows, int64_t columns, bool transposed) {
    return (transposed ? gemmdispatch::column_major(data, type, rows, columns)
                       : gemmdispatch::row_major(data, type, rows, columns))
        .batched(p.batch);
  };
  const gemmdispatch::Status status = context->gemm(
      view(operands.a, p.m, p.k, p.trans_a), view(operands.b, p.k, p.n, p.trans_b),
      view(operands.c, p.m, p.n, false),
      {.activation = p.activation == Activation::kSilu ? GD_SILU : GD_IDENTITY, .stream = operands.stream});
  return status.ok() ? absl::OkStatus() : absl::InternalError(status.message());
}

// Captures `body` in the strictest mode, and then launches the graph twice.
absl::Status through_graph(const std::function<absl::Status(cudaStream_t)>& body) {
  const Stream stream;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal);
  absl::Status status = body(stream.get());
  cudaError_t error = cudaStreamEndCapture(stream.get(), &graph);
  if (error == cudaSuccess) error = cudaGraphInstantiate(&executable, graph);
  for (int launch = 0; launch < 2 && error == cudaSuccess; ++launch)
    error = cudaGraphLaunch(executable, stream.get());
  if (error == cudaSuccess) error = cudaStreamSynchronize(stream.get());
  if (error != cudaSuccess) status.Update(absl::InternalError(cudaGetErrorString(error)));
  if (executable != nullptr) cudaGraphExecDestroy(executable);
  if (graph != nullptr) cudaGraphDestroy(graph);
  return status;
}

bool has_card() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
}

// First in the file, so that the module, cuBLASLt and the kernels all start up during the capture.
TEST(Process, CapturesItsVeryFirstCall) {
  if (!has_card()) GTEST_SKIP() << "there is no CUDA card";
  constexpr int kSize = 1024;
  std::vector<float> host(kSize * kSize, 0.5F);
  float* memory = nullptr;
  ASSERT_EQ(cudaMalloc(reinterpret_cast<void**>(&memory), 2 * host.size() * sizeof(float)), cudaSuccess);
  cudaMemcpy(memory, host.data(), host.size() * sizeof(float), cudaMemcpyHostToDevice);
  cudaDeviceSynchronize();
  const auto first_call = [&](cudaStream_t stream) {
    return call_new_context(make_problem(kSize, kSize, kSize, 1, DType::kF32),
                            {.a = memory, .b = memory, .c = memory + host.size(), .stream = stream});
  };
  EXPECT_EQ(through_graph(first_call), absl::OkStatus());
  cudaMemcpy(host.data(), memory + host.size(), host.size() * sizeof(float), cudaMemcpyDeviceToHost);
  EXPECT_EQ(std::count(host.begin(), host.end(), kSize / 4.0F), std::ssize(host));
  cudaFree(memory);
}

class Card : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!has_card()) GTEST_SKIP() << "there is no CUDA card";
    auto opened = open_engine("cuda");
    ASSERT_TRUE(opened.ok()) << opened.status();
    engine_ = *std::move(opened);
  }

  std::unique_ptr<Trial> trial(const char* text) const {
    const Problem problem = *parse_problem(text);
    return *Trial::create(*engine_, problem, dense_strides(problem), 0);
  }

  // The most promising config of each strategy.
  std::vector<Config> one_of_each(const Trial& trial) const {
    std::vector<Config> configs = engine_->candidates(trial.problem(), trial.strides());
    std::set<std::string> seen;
    std::erase_if(configs, [&](const Config& config) { return !seen.insert(config.strategy).second; });
    return configs;
  }

  std::unique_ptr<Plan> plan(const Trial& trial, const Config& config) const {
    return *engine_->plan(trial.problem(), trial.strides(), config);
  }

  std::vector<char> download(const void* from, size_t bytes) const {
    std::vector<char> host(bytes);
    EXPECT_TRUE(engine_->copy(host.data(), from, bytes).ok());
    return host;
  }

  std::unique_ptr<Engine> engine_;
};

TEST_F(Card, CapturesAContextsFirstCalls) {
  for (const char* text : kProblems) {
    const auto operands_and_answer = trial(text);
    const Running first_call([&](Operands operands) {
      return through_graph([&](cudaStream_t stream) {
        operands.stream = stream;
        return call_new_context(operands_and_answer->problem(), operands);
      });
    });
    EXPECT_EQ(operands_and_answer->check(first_call), absl::OkStatus()) << text;
  }
}

TEST_F(Card, CapturesEveryStrategy) {
  for (const char* text : kProblems) {
    const auto t = trial(text);
    for (const Config& config : one_of_each(*t)) {
      const Running captured([&](Operands operands) {
        return through_graph([&](cudaStream_t stream) {
          operands.stream = stream;
          return plan(*t, config)->run(operands);
        });
      });
      EXPECT_EQ(t->check(captured), absl::OkStatus()) << text << " " << to_string(config);
    }
  }
}

TEST_F(Card, PassesTheDirectedCases) {
  if (engine_->device().family != "sm_90") GTEST_SKIP() << "they name Hopper's strategies";
  EXPECT_THAT(testing::run_directed_cases(*engine_, false, "PaddedCublasLt"), ::testing::IsEmpty());
}

TEST_F(Card, ReturnsWhileItsStreamIsHeldUp) {
  for (const char* text : kProblems) {
    const auto t = trial(text);
    for (const Config& config : one_of_each(*t)) {
      const auto warm = plan(*t, config);
      ASSERT_EQ(t->check(*warm), absl::OkStatus());
      const Running held([&](Operands operands) {
        const Stream stream;
        struct Gate {
          std::promise<void> returned;
          bool timed_out = false;
        } gate;
        cudaLaunchHostFunc(
            stream.get(),
            [](void* pointer) {
              Gate& own = *static_cast<Gate*>(pointer);
              own.timed_out =
                  own.returned.get_future().wait_for(std::chrono::seconds(5)) != std::future_status::ready;
            },
            &gate);
        operands.stream = stream.get();
        const absl::Status status = warm->run(operands);
        gate.returned.set_value();
        cudaStreamSynchronize(stream.get());
        return gate.timed_out ? absl::InternalError("the call waited for its stream") : status;
      });
      EXPECT_EQ(t->check(held), absl::OkStatus()) << text << " " << to_string(config);
    }
  }
}

TEST_F(Card, RunsOnePlanOnManyThreadsAndStreams) {
  constexpr int kThreads = 4;
  for (const char* text : kProblems) {
    const auto t = trial(text);
    const Problem& p = t->problem();
    const size_t bytes = p.batch * p.m * p.n * size_of(p.out_type);
    for (const Config& config : one_of_each(*t)) {
      const auto shared = plan(*t, config);
      ASSERT_EQ(t->check(*shared), absl::OkStatus());
      const Operands checked = (*t->operands(*shared))[0];
      std::vector<Buffer> outputs(kThreads);
      for (Buffer& output : outputs) output = *engine_->allocate(bytes);
      const Stream streams[kThreads];
      std::atomic<int> failures = 0;
      {
        // New threads have no current CUDA context.
        std::vector<std::jthread> threads(kThreads);
        for (int i = 0; i < kThreads; ++i) {
          threads[i] = std::jthread([&, i] {
            const Operands own{
                .a = checked.a, .b = checked.b, .c = outputs[i].get(), .stream = streams[i].get()};
            for (int call = 0; call < 10; ++call) failures += shared->run(own).ok() ? 0 : 1;
          });
        }
      }
      EXPECT_EQ(failures, 0);
      for (const Buffer& output : outputs) {
        EXPECT_TRUE(download(output.get(), bytes) == download(checked.c, bytes))
            << text << " " << to_string(config);
      }
    }
  }
}

// Our kernels start, and prefetch, while the one before is still running. Here that one is writing their
// inputs, and the one after overwrites them.
TEST_F(Card, OverlapsKernelsWithoutReadingStaleInputs) {
  constexpr int kSteps = 24;
  const auto writer = trial("1024,1024,128,1,f16,NT");
  const auto write = plan(*writer, *engine_->default_config(writer->problem(), writer->strides()));
  for (const char* text :
       {"1,1024,1024,1,f16,NT", "64,1024,1024,1,f16,NT", "63,1001,1023,1,f16", "8,8,8,16000,f16"}) {
    const auto reader = trial(text);
    const Problem& p = reader->problem();
    const size_t bytes = p.batch * p.m * p.n * 2;
    const Buffer results = *engine_->allocate(kSteps * bytes);
    for (const Config& config : one_of_each(*reader)) {
      const auto read = plan(*reader, config);
      const auto run_chain = [&](bool waits) {
        Operands writing = (*writer->operands(*write))[0];
        Operands reading = (*reader->operands(*read))[0];
        reading.a = reading.b = writing.c;
        return through_graph([&](cudaStream_t stream) {
          writing.stream = reading.stream = stream;
          absl::Status status;
          for (int step = 0; step < kSteps; ++step) {
            writing.alpha = 0.01 * (step + 1);
            reading.c = static_cast<char*>(results.get()) + step * bytes;
            status.Update(write->run(writing));
            // A node that is no kernel keeps the kernels on each side apart.
            if (waits) cudaMemsetAsync(reading.c, 0, bytes, stream);
            status.Update(read->run(reading));
            if (waits) cudaMemsetAsync(writing.c, 0, 16, stream);
          }
          return status;
        });
      };
      ASSERT_EQ(run_chain(true), absl::OkStatus());
      const std::vector<char> apart = download(results.get(), kSteps * bytes);
      cudaMemset(results.get(), 0, kSteps * bytes);
      cudaDeviceSynchronize();
      ASSERT_EQ(run_chain(false), absl::OkStatus());
      EXPECT_TRUE(download(results.get(), kSteps * bytes) == apart) << text << " " << to_string(config);
    }
  }
}

TEST_F(Card, ProfilesAStoredAlgorithmAsTheKernelItCameFrom) {
  const auto t = trial("512,768,1024,1,f16,NT");
  const auto launches = [&](const Config& config) {
    const auto profiled = plan(*t, *parse_config(to_string(config)));
    return engine_->profile(*profiled, (*t->operands(*profiled))[0]);
  };
  const std::vector<KernelLaunch> chosen = launches({"CublasLt"});
  if (chosen.empty()) GTEST_SKIP() << "CUPTI is absent or in use";
  const std::vector<Config> candidates = engine_->candidates(t->problem(), t->strides());
  EXPECT_TRUE(std::any_of(candidates.begin(), candidates.end(), [&](const Config& config) {
    if (config.strategy != "CublasLt" || config.params.empty()) return false;
    const std::vector<KernelLaunch> restored = launches(config);
    return restored.size() == chosen.size() && restored[0].name == chosen[0].name &&
           restored[0].grid == chosen[0].grid;
  })) << chosen[0].name;

  const std::vector<KernelLaunch> ours = launches(*parse_config("SplitK tiles=256 blocks_per_sm=0"));
  ASSERT_EQ(ours.size(), 1);
  EXPECT_THAT(ours[0].name, HasSubstr("split_k_gemm<__half>"));
  EXPECT_EQ(ours[0].grid[0], 512 * 768 / 16 / 256);
  EXPECT_EQ(ours[0].block[0], 256);
  EXPECT_GT(ours[0].registers, 32);
  EXPECT_GT(ours[0].occupancy, 0);
  EXPECT_GT(ours[0].time_us, 0);
}

TEST_F(Card, KeepsAnAlphaThatF16CannotHold) {
  const auto t = trial("1024,1024,1024,1,f16,acc=f16");
  const auto loose = plan(*t, {"CublasLt"});
  Operands operands = (*t->operands(*loose))[0];
  // As an f16 this alpha is 0, but sums of more than 4 still give a number above 0.
  operands.alpha = 0x1p-26;
  ASSERT_EQ(loose->run(operands), absl::OkStatus());
  const std::vector<char> row = download(operands.c, 2048);
  double largest = 0;
  for (int i = 0; i < 1024; ++i) largest = std::max(largest, load_element(DType::kF16, row.data(), i));
  EXPECT_GT(largest, 0);
}

TEST_F(Card, ReachesOffsetsPast31Bits) {
  if (engine_->memory_bytes() < size_t{24} << 30) GTEST_SKIP() << "it takes 13 GB";
  constexpr int64_t kFar = (int64_t{1} << 31) + 64;
  for (const auto& [text, strides] :
       {std::pair{"8,64,64,2,f16,NT", Strides{64, 64, 64, kFar, kFar, kFar}},
        {"8,8,64,1,f16,NT", Strides{kFar / 56 * 8 + 8, kFar / 56 * 8 + 8, kFar / 56 * 8 + 8}},
        {"8,8,8,1,f16,TN", Strides{kFar / 7 + 2, kFar / 7 + 2, kFar / 7 + 2}}}) {
    const auto t = *Trial::create(*engine_, with_strides(*parse_problem(text), strides), strides, 0);
    for (const Config& config : one_of_each(*t)) {
      EXPECT_EQ(t->check(*plan(*t, config)), absl::OkStatus()) << text << " " << to_string(config);
    }
  }
}

TEST(NoCard, SaysWhatIsMissing) {
  const absl::Status status = open_engine("cuda:99").status();
  EXPECT_THAT(std::string(status.message()),
              ::testing::ContainsRegex(
                  "no NVIDIA driver|no card is visible|driver supports CUDA|there is no cuda:99"));
}

}  // namespace
}  // namespace gd
