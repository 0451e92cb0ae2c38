// The public interface, on an application's own context, queues and buffers.
#include <gtest/gtest.h>

#include <atomic>
#include <numeric>
#include <thread>

#include "absl/strings/match.h"
#include "backends/opencl/driver/platform.h"
#include "gemmdispatch/gemmdispatch.hpp"

namespace {

namespace gemmd = gemmdispatch;

// B is transposed and K is short, so that a call takes a workspace and more than one launch.
constexpr int kM = 70, kN = 40, kK = 24;
constexpr int kA = 3, kB = kA + kM * kK, kC = kB + kN * kK, kEnd = kC + kM * kN;

class OpenClApiTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const auto devices = gd::opencl::list_devices();
    if (!devices.ok()) GTEST_SKIP() << devices.status().message();
    cl_ = cl::Context(devices->front());
    queue_ = cl::CommandQueue(cl_);
    context_ = *gemmd::Context::create(
        {.device = "opencl", .stream = queue_(), .flags = GD_NO_DATABASE | GD_NO_SHIPPED_TABLES});
  }

  // A, B and C in one buffer. They hold small whole numbers, so every sum is exact.
  static std::vector<float> contents(int seed) {
    std::vector<float> values(kEnd);
    for (int i = 0; i < kEnd; ++i) values[i] = static_cast<float>((i * 7 + seed) % 11 - 5);
    return values;
  }

  static std::vector<float> after_gemm(int seed) {
    std::vector<float> v = contents(seed);
    for (int i = 0; i < kM * kN; ++i) {
      const float* row = &v[kA + i / kN * kK];
      v[kC + i] = std::inner_product(row, row + kK, &v[kB + i % kN * kK], 0.0F);
    }
    return v;
  }

  cl::Buffer upload(int seed) const {
    return {cl_, CL_MEM_COPY_HOST_PTR, kEnd * sizeof(float), contents(seed).data()};
  }

  static std::vector<float> download(const cl::CommandQueue& queue, const cl::Buffer& buffer,
                                     const std::vector<cl::Event>& after = {}) {
    std::vector<float> values(kEnd);
    EXPECT_EQ(queue.enqueueReadBuffer(buffer, CL_TRUE, 0, kEnd * sizeof(float), values.data(), &after),
              CL_SUCCESS);
    return values;
  }

  float* at(const cl::Buffer& buffer, int offset) const { return *context_.address<float>(buffer(), offset); }

  gemmd::Status gemm(const cl::Buffer& buffer, const gemmd::Options& options = {}, int rows = kM,
                     int c = kC) const {
    return context_.gemm(gemmd::row_major(at(buffer, kA), rows, kK),
                         gemmd::column_major(at(buffer, kB), kK, kN),
                         gemmd::row_major(at(buffer, c), rows, kN), options);
  }

  cl::Context cl_;
  cl::CommandQueue queue_;
  gemmd::Context context_;
};

TEST_F(OpenClApiTest, MultipliesAtOffsetsInTheCallersBuffer) {
  const cl::Buffer buffer = upload(1);
  ASSERT_TRUE(gemm(buffer).ok()) << gd_last_error();
  EXPECT_EQ(download(queue_, buffer), after_gemm(1));
}

TEST_F(OpenClApiTest, WaitsOnEventsWithoutBlocking) {
  const cl::CommandQueue unordered(cl_, queue_.getInfo<CL_QUEUE_DEVICE>(),
                                   CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  if (unordered() == nullptr) GTEST_SKIP() << "the device has no out-of-order queues";
  cl::UserEvent gate(cl_);
  const cl::Buffer held = upload(1);
  cl::Event held_done;
  const gd_events held_events{sizeof(gd_events), 1, &gate(), &held_done()};
  ASSERT_TRUE(gemm(held, {.stream = unordered(), .events = &held_events}).ok()) << gd_last_error();
  cl::Event empty_done;
  const gd_events empty_events{sizeof(gd_events), 1, &gate(), &empty_done()};
  ASSERT_TRUE(gemm(held, {.stream = unordered(), .events = &empty_events}, /*rows=*/0).ok())
      << gd_last_error();

  // A later call overtakes them, so it shares nothing with them.
  const cl::Buffer free = upload(2);
  ASSERT_TRUE(gemm(free).ok());
  EXPECT_EQ(download(queue_, free), after_gemm(2));
  EXPECT_GT(held_done.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>(), CL_RUNNING);
  EXPECT_GT(empty_done.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>(), CL_RUNNING);

  // Destroying the context must neither wait for the queued work nor pull anything from under it.
  context_ = gemmd::Context();
  gate.setStatus(CL_COMPLETE);
  EXPECT_EQ(download(unordered, held, {held_done, empty_done}), after_gemm(1));
}

TEST_F(OpenClApiTest, ThreadsCallAtOnceOnTheirOwnQueues) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([this, thread] {
      const cl::CommandQueue queue(cl_);
      for (int seed = thread; seed < 40; seed += 4) {
        const cl::Buffer buffer = upload(seed);
        EXPECT_TRUE(gemm(buffer, {.stream = queue()}).ok());
        EXPECT_EQ(download(queue, buffer), after_gemm(seed));
      }
    });
  }
}

TEST_F(OpenClApiTest, SavedWeightsServeAnotherContext) {
  const cl::Buffer buffer = upload(1);
  const gemmd::Weights packed = *context_.pack(gemmd::column_major(at(buffer, kB), kK, kN), GD_F32);
  std::vector<std::byte> saved(packed.saved_size());
  ASSERT_TRUE(packed.save(saved.data(), saved.size()).ok());

  const gemmd::Context other =
      *gemmd::Context::create({.device = "opencl", .stream = queue_(), .flags = GD_NO_DATABASE});
  const gemmd::Weights mapped = *other.map(saved.data(), saved.size());
  ASSERT_TRUE(other
                  .gemm(gemmd::row_major(at(buffer, kA), kM, kK), mapped.matrix(),
                        gemmd::row_major(at(buffer, kC), kM, kN))
                  .ok());
  EXPECT_EQ(download(queue_, buffer), after_gemm(1));
}

TEST_F(OpenClApiTest, RefusesWithTheCause) {
  const auto expect_cause = [](const gemmd::Status& status, const char* cause) {
    EXPECT_TRUE(absl::StrContains(status.message(), cause)) << cause << " is not in: " << status.message();
  };
  const cl::Buffer buffer = upload(1);
  expect_cause(gemm(buffer, {}, kM, kC + 1), "C spans 11200 bytes, but its buffer has only 11196");
  expect_cause(gemm(buffer, {}, kM, kC - 1), "B shares memory with C");
  expect_cause(context_.address<float>(buffer(), kEnd + 1), "past the buffer's");
  const cl::Buffer foreign(cl::Context(queue_.getInfo<CL_QUEUE_DEVICE>()), CL_MEM_READ_WRITE, 4);
  expect_cause(context_.address<float>(foreign()), "another cl_context");

  std::vector<float> host = contents(1);
  const gd_matrix a = gemmd::row_major(&host[kA], kM, kK);
  const gd_matrix b = gemmd::column_major(&host[kB], kK, kN);
  const gemmd::Output c = gemmd::row_major(&host[kC], kM, kN);
  expect_cause(context_.gemm(a, b, c), "A is in no OpenCL buffer");
  const gemmd::Context cpu = *gemmd::Context::create({.flags = GD_NO_DATABASE});
  const gd_events events{sizeof(gd_events)};
  expect_cause(cpu.gemm(a, b, c, {.events = &events}), "only OpenCL takes events");
  expect_cause(cpu.address<float>(buffer()), "takes pointers");
  EXPECT_EQ(download(queue_, buffer), contents(1));
}

}  // namespace
