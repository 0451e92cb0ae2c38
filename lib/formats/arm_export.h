// The files that ARM's GemmTuner.py writes.
#pragma once

#include <map>
#include <string>

#include "report/summary.h"

namespace gd {

// By file name: gemm_type_selection.json, and gemm_config_STRATEGY.json for each strategy that was run.
std::map<std::string, std::string> format_arm_files(const CampaignSummary& campaign);

}  // namespace gd
