// The module's entry point, and the Engine that joins a card, cuBLASLt and our strategies.
#include <cstring>
#include <map>
#include <mutex>

#include "backends/cuda/driver/capture.h"
#include "backends/cuda/driver/card.h"
#include "backends/cuda/driver/errors.h"
#include "backends/cuda/driver/graph_stopwatch.h"
#include "backends/cuda/driver/profiler.h"
#include "backends/cuda/lt/descriptors.h"
#include "backends/cuda/lt/lt_method.h"
#include "backends/cuda/method_engine.h"

namespace gd::cuda {
namespace {

// One for each card, never destroyed: destroying a handle waits for all of the device's work.
absl::StatusOr<cublasLtHandle_t> lt_handle(const Card& card, int index) {
  static std::mutex mutex;
  static auto& handles = *new std::map<int, cublasLtHandle_t>;
  const std::lock_guard lock(mutex);
  if (!handles.contains(index)) {
    const Gpu::Scope scope(card);
    const RelaxedCapture relaxed;
    cublasLtHandle_t handle = nullptr;
    GD_RETURN_IF_ERROR(to_status(cublasLtCreate(&handle), "starting"));
    handles[index] = handle;
  }
  return handles[index];
}

class CudaEngine : public MethodEngine {
 public:
  CudaEngine(const std::shared_ptr<Card>& card, cublasLtHandle_t lt, Device device)
      : MethodEngine(card, make_all_methods(*card, lt)), card_(card), device_(std::move(device)) {}

  const Device& device() const override { return device_; }
  size_t memory_bytes() const override { return card_->memory_bytes(); }
  size_t rotation_bytes() const override { return 2 * card_->hardware().l2_bytes; }

  absl::StatusOr<Buffer> allocate(size_t bytes) const override {
    const Gpu::Scope scope(*card_);
    void* memory = nullptr;
    GD_RETURN_IF_ERROR(to_status(cudaMalloc(&memory, bytes), "allocating"));
    return Buffer(memory, [card = card_](void* owned) {
      const Gpu::Scope freeing(*card);
      cudaFree(owned);
    });
  }

  absl::Status copy(void* to, const void* from, size_t bytes) const override {
    const Gpu::Scope scope(*card_);
    GD_RETURN_IF_ERROR(to_status(cudaDeviceSynchronize(), "running"));
    GD_RETURN_IF_ERROR(to_status(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "copying"));
    return to_status(cudaDeviceSynchronize(), "copying");
  }

  absl::StatusOr<Stopwatch> stopwatch(const Plan& plan, std::span<const Operands> sets, int64_t calls,
                                      std::string_view label) const override {
    return make_graph_stopwatch(*card_, plan, sets, calls, label);
  }

  std::vector<KernelLaunch> profile(const Plan& plan, const Operands& operands) const override {
    return profile_run(*card_, plan, operands);
  }

 private:
  std::shared_ptr<Card> card_;
  Device device_;
};

class CudaBackend : public Backend {
 public:
  absl::StatusOr<std::vector<Device>> devices() const override {
    GD_ASSIGN_OR_RETURN(const int count, count_cards());
    std::vector<Device> result(count);
    for (int index = 0; index < count; ++index) {
      GD_ASSIGN_OR_RETURN(result[index], describe_card(index));
    }
    return result;
  }

  absl::StatusOr<std::unique_ptr<Engine>> open(const EngineOptions& options) const override {
    GD_ASSIGN_OR_RETURN(Device device, describe_card(options.index));
    GD_ASSIGN_OR_RETURN(const std::shared_ptr<Card> card, Card::open(options.index));
    GD_ASSIGN_OR_RETURN(cublasLtHandle_t lt, lt_handle(*card, options.index));
    return std::make_unique<CudaEngine>(card, lt, std::move(device));
  }
};

}  // namespace
}  // namespace gd::cuda

extern "C" __attribute__((visibility("default"))) const gd::Backend* gemmdispatch_backend(
    const char* release) {
  static const auto* const backend = new gd::cuda::CudaBackend;
  return std::strcmp(release, GD_RELEASE) == 0 ? backend : nullptr;
}
