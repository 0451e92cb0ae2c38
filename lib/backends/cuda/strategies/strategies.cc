#include "backends/cuda/strategies/strategies.h"

namespace gd::cuda {

std::vector<std::unique_ptr<Method>> make_own_methods(const Gpu& gpu) {
  std::vector<std::unique_ptr<Method>> methods;
  for (const auto make : {make_staged, make_dot, make_split_k, make_warpgroup, make_epilogue_only}) {
    methods.push_back(make(gpu));
  }
  methods.push_back(make_padded(gpu, make_warpgroup(gpu), {}));
  return methods;
}

}  // namespace gd::cuda
