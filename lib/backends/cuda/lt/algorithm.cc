#include "backends/cuda/lt/algorithm.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "backends/cuda/lt/descriptors.h"
#include "core/status.h"

namespace gd::cuda {
namespace {

struct Attribute {
  const char* name;
  cublasLtMatmulAlgoConfigAttributes_t id;
  size_t bytes;
};

constexpr Attribute kAttributes[] = {
    {"algorithm", CUBLASLT_ALGO_CONFIG_ID, 4},
    {"tile", CUBLASLT_ALGO_CONFIG_TILE_ID, 4},
    {"stages", CUBLASLT_ALGO_CONFIG_STAGES_ID, 4},
    {"split_k", CUBLASLT_ALGO_CONFIG_SPLITK_NUM, 4},
    {"reduction", CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, 4},
    {"swizzle", CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING, 4},
    {"custom", CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION, 4},
    {"inner_shape", CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID, 2},
    {"cluster", CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, 2},
};

// No capability lists the clusters, so a search tries the small ones.
constexpr uint32_t kClusters[] = {CUBLASLT_CLUSTER_SHAPE_1x1x1, CUBLASLT_CLUSTER_SHAPE_2x1x1,
                                  CUBLASLT_CLUSTER_SHAPE_1x2x1, CUBLASLT_CLUSTER_SHAPE_2x2x1,
                                  CUBLASLT_CLUSTER_SHAPE_4x1x1, CUBLASLT_CLUSTER_SHAPE_1x4x1};

// The two values on each side of `current` in the list: it may hold hundreds, ordered by size.
std::vector<uint32_t> around(std::vector<uint32_t> values, int64_t current) {
  std::sort(values.begin(), values.end());
  const auto place = std::lower_bound(values.begin(), values.end(), current) - values.begin();
  return {values.begin() + std::max<int64_t>(place - 2, 0),
          values.begin() + std::min<int64_t>(place + 3, values.size())};
}

}  // namespace

absl::Status check_algorithm_config(const Config& config) {
  for (const Attribute& attribute : kAttributes) {
    const int64_t value = config.get(attribute.name, INT64_MIN);
    if (value < (attribute.bytes == 2 ? 0 : INT32_MIN) ||
        value > (attribute.bytes == 2 ? UINT16_MAX : INT32_MAX)) {
      return absl::InvalidArgumentError(absl::StrCat(attribute.name, " is missing or out of range"));
    }
  }
  if (config.params.size() == std::size(kAttributes)) return absl::OkStatus();
  return absl::InvalidArgumentError("it has a parameter that cuBLASLt does not know");
}

// Both directions pass the low bytes of an integer: CUDA's hosts are all little-endian.
Config to_config(const std::string& strategy, const cublasLtMatmulAlgo_t& algorithm) {
  Config config{strategy};
  for (const Attribute& attribute : kAttributes) {
    int32_t value = 0;
    size_t written = 0;
    cublasLtMatmulAlgoConfigGetAttribute(&algorithm, attribute.id, &value, attribute.bytes, &written);
    config.params[attribute.name] = value;
  }
  return config;
}

absl::Status configure(const Config& config, cublasLtMatmulAlgo_t& algorithm) {
  for (const Attribute& attribute : kAttributes) {
    if (attribute.id == CUBLASLT_ALGO_CONFIG_ID) continue;
    const int32_t value = config.get(attribute.name);
    GD_RETURN_IF_ERROR(
        to_status(cublasLtMatmulAlgoConfigSetAttribute(&algorithm, attribute.id, &value, attribute.bytes),
                  attribute.name));
  }
  return absl::OkStatus();
}

std::vector<uint32_t> capability(const cublasLtMatmulAlgo_t& algorithm,
                                 cublasLtMatmulAlgoCapAttributes_t which) {
  size_t bytes = 0;
  cublasLtMatmulAlgoCapGetAttribute(&algorithm, which, nullptr, 0, &bytes);
  std::vector<uint32_t> values(bytes / sizeof(uint32_t));
  if (!values.empty() && cublasLtMatmulAlgoCapGetAttribute(&algorithm, which, values.data(), bytes, &bytes) !=
                             CUBLAS_STATUS_SUCCESS) {
    values.clear();
  }
  return values;
}

std::vector<Config> vary(const Config& config, const cublasLtMatmulAlgo_t& algorithm, uint32_t reductions) {
  std::vector<Config> result;
  const auto try_each = [&](const char* name, const auto& values) {
    for (const int64_t value : values) {
      if (value != config.get(name)) result.emplace_back(config).params[name] = value;
    }
  };
  const auto first = [&](cublasLtMatmulAlgoCapAttributes_t which) {
    const std::vector<uint32_t> values = capability(algorithm, which);
    return values.empty() ? 0 : values[0];
  };
  try_each("tile", around(capability(algorithm, CUBLASLT_ALGO_CAP_TILE_IDS), config.get("tile")));
  try_each("stages", around(capability(algorithm, CUBLASLT_ALGO_CAP_STAGES_IDS), config.get("stages")));
  if (config.get("cluster") != CUBLASLT_CLUSTER_SHAPE_AUTO) try_each("cluster", kClusters);
  if (first(CUBLASLT_ALGO_CAP_CTA_SWIZZLING_SUPPORT) != 0) try_each("swizzle", std::vector{0, 1});

  const uint32_t schemes = first(CUBLASLT_ALGO_CAP_REDUCTION_SCHEME_MASK) & reductions;
  if (first(CUBLASLT_ALGO_CAP_SPLITK_SUPPORT) != 0 &&
      (schemes & CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE) != 0) {
    const int64_t splits = std::max<int64_t>(config.get("split_k"), 1);
    for (const int64_t next : {splits / 2, splits + splits / 2, splits * 2}) {
      if (next == 0 || next == splits) continue;
      Config& split = result.emplace_back(config);
      split.params["split_k"] = next;
      split.params["reduction"] =
          next > 1 ? CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE : CUBLASLT_REDUCTION_SCHEME_NONE;
    }
  }
  return result;
}

}  // namespace gd::cuda
