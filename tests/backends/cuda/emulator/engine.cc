#include "backends/cuda/emulator/engine.h"

#include <cstdlib>
#include <cstring>

#include "backends/cuda/emulator/threads.h"
#include "backends/cuda/lt/lt_method.h"
#include "backends/cuda/method_engine.h"
#include "backends/cuda/strategies/strategies.h"
#include "core/arithmetic.h"

namespace gd::emulator {
namespace {

void* allocate_poisoned(size_t bytes) {
  const size_t size = round_up(bytes + 1, cuda::kWorkspaceAlignment);
  return std::memset(std::aligned_alloc(cuda::kWorkspaceAlignment, size), 0xff, size);
}

class EmulatedGpu : public cuda::Gpu {
 public:
  // Few SMs, so that small problems give a block several tiles.
  EmulatedGpu() : Gpu({.sms = 2}) {}

  absl::StatusOr<bool> load(const void* /*entry*/) const override { return true; }

  absl::Status launch(const void* entry, const cuda::Grid& grid, bool /*overlaps*/, const void* arguments,
                      void* /*stream*/) const override {
    // Here a kernel takes its arguments by reference, which is a pointer to the callee.
    const auto kernel = reinterpret_cast<void (*)(const void*)>(const_cast<void*>(entry));
    return run_grid(grid, [=] { kernel(arguments); });
  }

  absl::Status describe(const cuda::Tensor& tensor, CUtensorMap& map) const override {
    if ((reinterpret_cast<uintptr_t>(tensor.data) | tensor.pitches[0] | tensor.pitches[1]) % 16 != 0) {
      return absl::InternalError("the copy engine was given a misaligned tensor");
    }
    std::memcpy(&map, &tensor, sizeof(tensor));
    return absl::OkStatus();
  }

  absl::StatusOr<void*> borrow(size_t bytes, void* /*stream*/) const override {
    return allocate_poisoned(bytes);
  }

  absl::Status give_back(void* memory, void* /*stream*/) const override {
    std::free(memory);
    return absl::OkStatus();
  }
};

std::vector<std::unique_ptr<cuda::Method>> make_methods(const cuda::Gpu& gpu) {
  auto methods = cuda::make_own_methods(gpu);
  methods.push_back(cuda::make_padded(gpu, cuda::make_split_k(gpu), cuda::lt_padding_rules()));
  return methods;
}

class EmulatedEngine : public cuda::MethodEngine {
 public:
  explicit EmulatedEngine(const std::shared_ptr<EmulatedGpu>& gpu) : MethodEngine(gpu, make_methods(*gpu)) {}

  const Device& device() const override { return device_; }
  absl::StatusOr<Buffer> allocate(size_t bytes) const override {
    return Buffer(allocate_poisoned(bytes), std::free);
  }

  absl::Status copy(void* to, const void* from, size_t bytes) const override {
    std::memcpy(to, from, bytes);
    return absl::OkStatus();
  }

 private:
  Device device_{"cuda", "Emulated Hopper", "sm_90"};
};

}  // namespace

std::unique_ptr<Engine> make_engine() {
  return std::make_unique<EmulatedEngine>(std::make_shared<EmulatedGpu>());
}

}  // namespace gd::emulator
