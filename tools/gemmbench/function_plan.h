#pragma once

#include <map>
#include <memory>
#include <utility>

#include "core/backend.h"

namespace gd {

// A Plan that calls `absl::Status function(const Operands&)`, from one thread at a time.
template <typename Function>
std::unique_ptr<Plan> function_plan(Function function, size_t workspace_bytes = 0) {
  struct FunctionPlan final : Plan {
    FunctionPlan(Function function, size_t bytes) : function(std::move(function)), bytes(bytes) {}
    absl::Status run(const Operands& operands) const override { return function(operands); }
    size_t workspace_bytes() const override { return bytes; }

    mutable Function function;
    size_t bytes;
  };
  return std::make_unique<FunctionPlan>(std::move(function), workspace_bytes);
}

// A library's packed form of each operand set's B, which it makes in its first, untimed call on that set.
using PackedWeights = std::map<const void*, std::shared_ptr<void>>;

}  // namespace gd
