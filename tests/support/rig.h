// One case's operands in unforgiving memory, with the right answer for every element.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "support/cases.h"
#include "support/not_finite.h"
#include "support/region.h"
#include "tune/reference.h"

namespace gd::testing {

class Rig {
 public:
  static absl::StatusOr<Rig> create(const Engine& engine, bool host_memory, const Case& call);

  // Runs the plan twice: with the workspace that it asks for, and with too little or none. Half the cases
  // then run it with NaN and infinity among the inputs.
  absl::Status check(const Plan& plan) const;

 private:
  Rig(const Engine& engine, bool host_memory, const Case& call);

  absl::StatusOr<Region> make_region(const Region::Request& request) const;
  absl::StatusOr<const std::byte*> place(const Input& input, Placement placement);
  absl::StatusOr<std::vector<std::byte>> run(const Plan& plan, size_t workspace_bytes) const;
  absl::Status check_not_finite(const Plan& plan, const std::vector<std::byte>& clean) const;
  // Writes the planted values into A and B, or else what they replaced.
  absl::Status plant(const NotFinite& values, bool restore) const;

  const Engine* engine_;
  bool host_memory_;
  bool offers_half_a_workspace_;
  Inputs inputs_;
  Reference reference_;
  std::vector<Region> read_only_;
  Region c_;
  Operands operands_;
  const void* unpacked_b_ = nullptr;
  std::optional<NotFinite> not_finite_;
};

}  // namespace gd::testing
