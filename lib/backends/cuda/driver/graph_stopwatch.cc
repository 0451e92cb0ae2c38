#include "backends/cuda/driver/graph_stopwatch.h"

#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <memory>
#include <string>

#include "backends/cuda/driver/errors.h"
#include "core/arithmetic.h"

namespace gd::cuda {
namespace {

// Beyond this a graph is slow to build, so it is launched several times instead.
constexpr int64_t kMostCallsInGraph = 256;

class Recording {
 public:
  Recording(const Gpu& gpu, std::string_view label) : gpu_(gpu), label_(label) {}
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  ~Recording() {
    const Gpu::Scope scope(gpu_);
    if (executable_ != nullptr) cudaGraphExecDestroy(executable_);
    if (graph_ != nullptr) cudaGraphDestroy(graph_);
    if (start_ != nullptr) cudaEventDestroy(start_);
    if (end_ != nullptr) cudaEventDestroy(end_);
    if (stream_ != nullptr) cudaStreamDestroy(stream_);
  }

  absl::Status record(const Plan& plan, std::span<const Operands> sets, int64_t calls) {
    const Gpu::Scope scope(gpu_);
    GD_RETURN_IF_ERROR(to_status(cudaStreamCreate(&stream_), "making a stream"));
    GD_RETURN_IF_ERROR(to_status(cudaEventCreate(&start_), "making an event"));
    GD_RETURN_IF_ERROR(to_status(cudaEventCreate(&end_), "making an event"));

    // Whole turns through the sets, or each launch would find the last one's operands in L2.
    calls_ = round_up(std::min(calls, kMostCallsInGraph), std::ssize(sets));
    launches_ = std::max<int64_t>(calls / calls_, 1);
    GD_RETURN_IF_ERROR(
        to_status(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal), "capturing"));
    absl::Status status;
    for (int64_t call = 0; call < calls_ && status.ok(); ++call) {
      Operands operands = sets[call % sets.size()];
      operands.stream = stream_;
      status = plan.run(operands);
    }
    status.Update(to_status(cudaStreamEndCapture(stream_, &graph_), "capturing"));
    GD_RETURN_IF_ERROR(status);
    GD_RETURN_IF_ERROR(to_status(cudaGraphInstantiate(&executable_, graph_), "building a graph"));
    return to_status(cudaGraphUpload(executable_, stream_), "building a graph");
  }

  absl::StatusOr<double> lap() const {
    const Gpu::Scope scope(gpu_);
    nvtxRangePushA(label_.c_str());
    cudaError_t error = cudaEventRecord(start_, stream_);
    for (int64_t launch = 0; launch < launches_ && error == cudaSuccess; ++launch) {
      error = cudaGraphLaunch(executable_, stream_);
    }
    if (error == cudaSuccess) error = cudaEventRecord(end_, stream_);
    if (error == cudaSuccess) error = cudaEventSynchronize(end_);
    nvtxRangePop();
    float milliseconds = 0;
    if (error == cudaSuccess) error = cudaEventElapsedTime(&milliseconds, start_, end_);
    GD_RETURN_IF_ERROR(to_status(error, "timing"));
    return double{milliseconds} / (calls_ * launches_);
  }

 private:
  const Gpu& gpu_;
  std::string label_;
  cudaStream_t stream_ = nullptr;
  cudaEvent_t start_ = nullptr;
  cudaEvent_t end_ = nullptr;
  cudaGraph_t graph_ = nullptr;
  cudaGraphExec_t executable_ = nullptr;
  int64_t calls_ = 0;
  int64_t launches_ = 0;
};

}  // namespace

absl::StatusOr<Stopwatch> make_graph_stopwatch(const Gpu& gpu, const Plan& plan,
                                               std::span<const Operands> sets, int64_t calls,
                                               std::string_view label) {
  auto recording = std::make_shared<Recording>(gpu, label);
  GD_RETURN_IF_ERROR(recording->record(plan, sets, calls));
  return [recording] { return recording->lap(); };
}

}  // namespace gd::cuda
