// The code behind one strategy. Each lives in a file of strategies/.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/cuda/call.h"
#include "backends/cuda/cost.h"
#include "backends/cuda/gpu.h"
#include "core/backend.h"

namespace gd::cuda {

using PlanOrError = absl::StatusOr<std::unique_ptr<Plan>>;

class Method {
 public:
  Method(const Gpu& gpu, std::string name) : gpu_(gpu), name_(std::move(name)) {}
  virtual ~Method() = default;

  const std::string& name() const { return name_; }
  // Raised when the parameters change meaning.
  virtual std::string version() const { return "1"; }

  // The methods below see only calls that this takes.
  virtual bool takes(const Call& call) const = 0;

  virtual std::vector<Parameter> parameters() const = 0;
  // The few configs among which the cost model chooses when nothing is tuned. They may fail `plan`.
  virtual std::vector<Config> guesses(const Call& call) const = 0;
  // More to try when tuning, where finding them is too slow for a first call.
  virtual std::vector<Config> suggestions(const Call& /*call*/) const { return {}; }
  // Configs one step away, for a space that `parameters` cannot list.
  virtual std::vector<Config> steps(const Call& /*call*/, const Config& /*config*/) const { return {}; }

  // By default a config must have exactly the parameters listed, with values from their lists.
  // `estimate_us` and `plan` see only configs that pass.
  virtual absl::Status check_parameters(const Config& config) const;
  // Estimates are for cold operands and calls back to back. Their terms are in cycles unless they add to
  // microseconds.
  virtual double estimate_us(const Call& call, const Config& config) const = 0;
  // The plan's runs are always given a workspace of the size it reports, aligned to kWorkspaceAlignment.
  virtual PlanOrError plan(const Call& call, const Config& config) const = 0;

 protected:
  const Gpu& gpu() const { return gpu_; }
  const Hardware& hardware() const { return gpu_.hardware(); }

 private:
  const Gpu& gpu_;
  std::string name_;
};

inline constexpr size_t kWorkspaceAlignment = 256;

// A plan that is one launch of one of our kernels.
template <class Arguments>
class OneLaunchPlan : public Plan {
 public:
  static PlanOrError create(const Gpu& gpu, Kernel<Arguments> kernel, const Grid& grid, Arguments arguments) {
    GD_RETURN_IF_ERROR(check_fits(gpu.hardware(), grid));
    GD_ASSIGN_OR_RETURN(const auto launch, Launcher<Arguments>::load(gpu, kernel));
    arguments.product.prefetch &= launch.overlaps();
    return std::make_unique<OneLaunchPlan>(launch, grid, arguments);
  }

  OneLaunchPlan(const Launcher<Arguments>& launch, const Grid& grid, const Arguments& arguments)
      : launch_(launch), grid_(grid), arguments_(arguments) {}

  absl::Status run(const Operands& operands) const override {
    Arguments arguments = arguments_;
    bind(operands, arguments.product);
    return launch_(grid_, arguments, operands.stream);
  }

 private:
  Launcher<Arguments> launch_;
  Grid grid_;
  Arguments arguments_;
};

}  // namespace gd::cuda
