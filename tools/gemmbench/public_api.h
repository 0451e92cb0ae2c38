// gemmdispatch as an application calls it.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "options.h"

struct gd_context;

namespace gd {

struct PublicCall {
  std::unique_ptr<Plan> plan;  // takes B unpacked, even for a packed problem
  std::string config;
  std::string source;
};

class PublicApi {
 public:
  static absl::StatusOr<PublicApi> open(const BenchOptions& options);

  // `sample` is one of the operand sets that will be run.
  absl::StatusOr<PublicCall> prepare(const Problem& problem, const Operands& sample) const;

 private:
  std::shared_ptr<gd_context> context_;
  bool planned_ = false;
  bool on_cpu_ = true;
};

}  // namespace gd
