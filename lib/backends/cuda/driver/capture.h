#pragma once

#include <cuda_runtime_api.h>

namespace gd::cuda {

// While a stream is being captured into a graph, CUDA fails calls that might allocate or load code, and
// spoils the capture. This admits them on this thread, for set-up that is no part of the captured work.
class RelaxedCapture {
 public:
  RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace gd::cuda
