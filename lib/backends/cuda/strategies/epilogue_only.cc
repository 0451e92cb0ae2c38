// EpilogueOnly: K = 0, where C is only scaled, biased and activated.
#include "backends/cuda/strategies/finisher.h"
#include "backends/cuda/strategies/strategies.h"

namespace gd::cuda {
namespace {

class EpiloguePlan : public Plan {
 public:
  explicit EpiloguePlan(const Finisher& finisher) : finisher_(finisher) {}

  absl::Status run(const Operands& operands) const override {
    Operands without_product = operands;
    without_product.alpha = 0;  // an infinite one would turn the empty sum into NaN
    return finisher_.run(without_product, nullptr);
  }

 private:
  Finisher finisher_;
};

class EpilogueOnly : public Method {
 public:
  explicit EpilogueOnly(const Gpu& gpu) : Method(gpu, "EpilogueOnly") {}

  bool takes(const Call& call) const override { return call.problem.k == 0; }
  std::vector<Parameter> parameters() const override { return {}; }
  std::vector<Config> guesses(const Call& /*call*/) const override { return {{name()}}; }

  double estimate_us(const Call& call, const Config& /*config*/) const override {
    return 2 + hardware().memory_us(call.problem.bytes());
  }

  PlanOrError plan(const Call& call, const Config& /*config*/) const override {
    Call unscaled = call;
    unscaled.problem.row_scale = unscaled.problem.column_scale = false;
    GD_ASSIGN_OR_RETURN(const Finisher finisher, Finisher::create(gpu(), unscaled, 0, 0, 0));
    return std::make_unique<EpiloguePlan>(finisher);
  }
};

}  // namespace

std::unique_ptr<Method> make_epilogue_only(const Gpu& gpu) { return std::make_unique<EpilogueOnly>(gpu); }

}  // namespace gd::cuda
