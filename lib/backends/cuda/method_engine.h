// The half of an Engine that chooses and plans, over any Gpu and list of Methods.
#pragma once

#include <memory>
#include <vector>

#include "backends/cuda/method.h"

namespace gd::cuda {

class MethodEngine : public Engine {
 public:
  std::string version(std::string_view strategy) const override;
  absl::StatusOr<Config> default_config(const Problem& problem, const Strides& strides) const override;
  absl::Status check(const Problem& problem, const Strides& strides, const Config& config) const override;
  double estimate_ms(const Problem& problem, const Strides& strides, const Config& config) const override;
  std::vector<Strategy> strategies(const Problem& problem, const Strides& strides) const override;
  std::vector<Config> candidates(const Problem& problem, const Strides& strides) const override;
  std::vector<Config> neighbours(const Problem& problem, const Strides& strides,
                                 const Config& config) const override;
  PlanOrError plan(const Problem& problem, const Strides& strides, const Config& config) const override;

 protected:
  MethodEngine(std::shared_ptr<const Gpu> gpu, std::vector<std::unique_ptr<Method>> methods)
      : gpu_(std::move(gpu)), methods_(std::move(methods)) {}

 private:
  const Method* find(std::string_view strategy) const;
  std::vector<const Method*> methods_for(const Call& call) const;
  absl::StatusOr<Config> choose(const Call& call) const;
  PlanOrError plan_call(const Call& call, const Config& config) const;

  std::shared_ptr<const Gpu> gpu_;
  std::vector<std::unique_ptr<Method>> methods_;
};

}  // namespace gd::cuda
