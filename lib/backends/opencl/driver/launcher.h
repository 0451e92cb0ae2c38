// Turns recipes into Plans, which enqueue their launches and never wait.
#pragma once

#include <memory>

#include "backends/opencl/driver/platform.h"
#include "backends/opencl/driver/programs.h"
#include "backends/opencl/driver/scratch.h"
#include "backends/opencl/planning/recipe.h"
#include "core/backend.h"

namespace gd::opencl {

// Thread-safe. It must outlive its Plans.
class Launcher {
 public:
  enum class Compile : uint8_t { kNow, kOnFirstRun };

  // With `rehearses`, a new kernel is launched at once on no data, since a CPU's driver compiles once more at
  // the first launch.
  Launcher(Session session, bool save_programs, bool rehearses)
      : session_(std::move(session)),
        rehearses_(rehearses),
        programs_(session_, save_programs),
        scratch_(session_.context) {}

  const Session& session() const { return session_; }

  absl::StatusOr<std::unique_ptr<Plan>> plan(Recipe recipe, Compile when);

  // As Engine::skip.
  absl::Status skip(const Operands& operands) const;

 private:
  class RecipePlan;

  const Session session_;
  const bool rehearses_;
  Programs programs_;
  ScratchPool scratch_;
};

}  // namespace gd::opencl
