// cuBLASLt's algorithms as Configs. Their opaque bytes hold only for one version of the library, and a place
// in the heuristic's list for less than that, so they are stored by their nine attributes.
#pragma once

#include <cublasLt.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/config.h"

namespace gd::cuda {

// Whether the config has exactly the nine attributes, each within the range of its type.
absl::Status check_algorithm_config(const Config& config);

Config to_config(const std::string& strategy, const cublasLtMatmulAlgo_t& algorithm);

// Sets all but the algorithm's id, which cublasLtMatmulAlgoInit has fixed.
absl::Status configure(const Config& config, cublasLtMatmulAlgo_t& algorithm);

// What the algorithm says of itself; empty if it does not say.
std::vector<uint32_t> capability(const cublasLtMatmulAlgo_t& algorithm,
                                 cublasLtMatmulAlgoCapAttributes_t which);

// Configs that differ from this algorithm's in tile, stages, split, swizzle or cluster.
std::vector<Config> vary(const Config& config, const cublasLtMatmulAlgo_t& algorithm, uint32_t reductions);

}  // namespace gd::cuda
