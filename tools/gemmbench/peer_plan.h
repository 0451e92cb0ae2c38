#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/backend.h"

namespace gd {

// Another library's way to run a problem on a device.
struct PeerPlan {
  std::string name;
  // Runs on Operands::stream, under graph capture too. It is given a workspace of Plan::workspace_bytes.
  absl::StatusOr<std::unique_ptr<Plan>> plan;  // Unimplemented if the peer has no routine for the problem
  std::string method;                          // how it is called, if there is a choice
};

}  // namespace gd
