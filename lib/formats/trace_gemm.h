// Which operators of a trace are GEMMs, and what Problem each computes.
#pragma once

#include <optional>
#include <string_view>

#include "core/problem.h"
#include "formats/trace_events.h"

namespace gd {

// Wrappers such as aten::linear and aten::matmul are not: counting them would double each call.
bool is_gemm_operator(std::string_view name);

struct TracedGemm {
  Problem problem;
  bool layout_known = false;
};

// Nothing if the event has no shapes, an empty operand, or a type that is not one of ours.
std::optional<TracedGemm> traced_gemm(const TraceEvent& event);

// Takes the names of PyTorch's types too: c10::Half, torch.float16, Float8_e4m3fnuz, Char.
absl::StatusOr<DType> parse_torch_type(std::string_view name);

}  // namespace gd
