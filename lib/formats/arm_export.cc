#include "formats/arm_export.h"

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "formats/arm_config.h"
#include "store/samples.h"

namespace gd {
namespace {

std::string shape_key(const Problem& p) {
  const std::string type =
      p.a_type == DType::kU8 ? "QASYMM8" : absl::AsciiStrToUpper(std::string(to_string(p.a_type)));
  return absl::StrCat(p.m, ",", p.n, ",", p.k, ",", p.batch, ",", type);
}

std::string config_text(const Config& config) {
  std::vector<std::string> values;
  for (const auto& [name, kind] : arm_fields(config.strategy)) {
    if (!config.params.contains(name)) continue;
    const int64_t value = config.get(name);
    values.push_back(kind != ArmField::Kind::kFlag ? absl::StrCat(value) : value != 0 ? "True" : "False");
  }
  return absl::StrJoin(values, ",");
}

}  // namespace

std::map<std::string, std::string> format_arm_files(const CampaignSummary& campaign) {
  std::map<std::string, nlohmann::json> documents;
  for (const ProblemSummary& problem : campaign.problems) {
    const std::string key = shape_key(problem.problem);
    documents["gemm_type_selection.json"][key] = problem.best.config->strategy;
    for (const Run& run : problem.leaders) {
      // The strategy becomes part of a path, so a row edited to name another must not get here.
      if (arm_fields(run.config->strategy).empty()) continue;
      documents["gemm_config_" + absl::AsciiStrToLower(run.config->strategy) + ".json"][key].push_back({
          {"GEMMConfig", config_text(*run.config)},
          {"OpenCL_Timer_ms_reshape", format_exact(run.reshape_ms)},
          {"OpenCL_Timer_ms_kernel", format_exact(run.kernel_ms)},
      });
    }
  }
  std::map<std::string, std::string> files;
  for (const auto& [name, document] : documents) files[name] = document.dump(2) + '\n';
  return files;
}

}  // namespace gd
