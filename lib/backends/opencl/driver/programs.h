// Compiles kernels, and keeps them in memory and on disk.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "backends/opencl/driver/platform.h"

namespace gd::opencl {

// The text of a file of kernels/, which the build embeds.
std::string_view kernel_file(std::string_view name);

struct Kernel {
  std::mutex mutex;  // held from setting its arguments until it is enqueued
  cl::Kernel handle;
  std::once_flag rehearsed;
  size_t max_group = 0;  // may be below the device's, for lack of registers
};

// Thread-safe.
class Programs {
 public:
  // Without `save`, the cache on disk is only read.
  Programs(const Session& session, bool save);

  // The result lasts as long as this. A failure carries the start of the compiler's log.
  absl::StatusOr<Kernel*> kernel(const std::string& name, const std::string& options);

 private:
  absl::StatusOr<cl::Program> build(const std::string& source, const std::string& options) const;
  absl::StatusOr<cl::Program> load(const std::string& path, const std::string& key) const;
  void save(const std::string& path, const std::string& key, const cl::Program& program) const;

  const Session& session_;
  const bool saves_;
  const std::string folder_;  // empty if there is no cache
  const std::string driver_;  // all that a binary depends on, but for its source and options

  std::mutex mutex_;
  std::map<std::string, Kernel> kernels_;
  std::map<std::string, absl::Status> refusals_;  // so that each new shape does not ask the compiler again
};

}  // namespace gd::opencl
