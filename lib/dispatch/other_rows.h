// Keeps a program whose batch size changes from waiting for a compiler.
#pragma once

#include <mutex>
#include <set>
#include <string>

#include "core/backend.h"
#include "dispatch/choose.h"

namespace gd {

// For an Engine that compiles. Its default must need the same kernels for any M as for the next power of two.
// Thread-safe.
class OtherRows {
 public:
  // Has the engine compile the kernels that the problem would get with any other M, unless that was done.
  // A failure is left for the call that needs the kernel.
  void compile(const Engine& engine, const Chooser& chooser, const Problem& problem, const Strides& strides);

  // For when the chooser has changed.
  void forget();

 private:
  bool is_new(const std::string& family);

  std::mutex mutex_;
  std::set<std::string> done_;
};

}  // namespace gd
