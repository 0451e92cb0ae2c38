// Addresses of buffers, under a driver that calls destructor callbacks late, as NVIDIA's does.
#include "backends/opencl/driver/addresses.h"

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <functional>
#include <vector>

#include "backends/opencl/driver/platform.h"

namespace {

using Callbacks = std::vector<std::function<void()>>;
Callbacks* held = nullptr;  // where callbacks go in place of the driver

}  // namespace

// It stands in front of the loader's.
cl_int clSetMemObjectDestructorCallback(cl_mem memobj, void(CL_CALLBACK* pfn_notify)(cl_mem, void*),
                                        void* user_data) {
  if (held == nullptr) {
    void* const real = dlsym(RTLD_NEXT, "clSetMemObjectDestructorCallback");
    return reinterpret_cast<decltype(&clSetMemObjectDestructorCallback)>(real)(memobj, pfn_notify, user_data);
  }
  held->emplace_back([=] { pfn_notify(memobj, user_data); });
  return CL_SUCCESS;
}

namespace gd::opencl {
namespace {

class AddressTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const absl::StatusOr<Session> session = shared_session(0);
    if (!session.ok()) GTEST_SKIP() << session.status().message();
    context_ = session->context;
    buffer_ = cl::Buffer(context_, CL_MEM_READ_WRITE, 100);
  }

  // One handle can play several buffers in turn, each with its own callbacks.
  void* ask(Callbacks& callbacks, int times = 1) const {
    held = &callbacks;
    void* address = nullptr;
    while (times-- > 0) address = address_of(buffer_(), 0).value();
    held = nullptr;
    return address;
  }

  static void destroy(const Callbacks& callbacks) {
    for (const auto& callback : callbacks) callback();
  }

  cl::Context context_;
  cl::Buffer buffer_;
};

TEST_F(AddressTest, OutlivesTheLateCallbackOfAnEarlierBuffer) {
  Callbacks earlier;
  Callbacks later;
  ask(earlier);
  const void* address = ask(later);
  destroy(earlier);
  EXPECT_TRUE(locate(address).has_value());
  destroy(later);
  EXPECT_FALSE(locate(address).has_value());
}

TEST_F(AddressTest, AskingBeforeEveryCallTakesBoundedMemory) {
  Callbacks earlier;
  Callbacks later;
  ask(earlier, 10000);
  EXPECT_LT(earlier.size(), 1000);
  const void* address = ask(later);
  destroy(earlier);
  EXPECT_TRUE(locate(address).has_value());
  EXPECT_EQ(ask(later), address);
  destroy(later);
  EXPECT_FALSE(locate(address).has_value());
}

TEST_F(AddressTest, ALargerBufferWithTheSameHandleHasItsOwnRoom) {
  Callbacks earlier;
  Callbacks later;
  const void* old_address = ask(earlier);
  cl_mem handle = buffer_();
  for (int attempt = 0; attempt == 0 || (attempt < 100 && buffer_() != handle); ++attempt) {
    buffer_ = cl::Buffer();
    buffer_ = cl::Buffer(context_, CL_MEM_READ_WRITE, 1 << 20);
  }
  const void* address = ask(later);
  destroy(earlier);
  EXPECT_FALSE(locate(old_address).has_value());
  EXPECT_EQ(locate(address).value_or(Location()).room, 1 << 20);
  destroy(later);
}

}  // namespace
}  // namespace gd::opencl
