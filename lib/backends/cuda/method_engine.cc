#include "backends/cuda/method_engine.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "backends/cuda/checked_plan.h"

namespace gd::cuda {
namespace {

// A search starts from this many of each strategy's guesses, and finds the rest by steps.
constexpr size_t kGuessesToTry = 12;

absl::Status check_supported(const Problem& p) {
  const bool float8 = size_of(p.a_type) == 1 && !is_integer(p.a_type);
  const char* missing = nullptr;
  if (p.packed) {
    missing = "packed weights";
  } else if (p.a_type == DType::kU8 || (float8 ? size_of(p.b_type) != 1 : p.a_type != p.b_type)) {
    missing = "unsigned inputs, or inputs of two types";
  } else if (p.a_type == DType::kE5M2 && p.b_type == DType::kE5M2) {
    missing = "two e5m2 inputs";
  } else if ((p.a_type == DType::kF64) != (p.out_type == DType::kF64) || size_of(p.out_type) == 1) {
    missing = "this type of output for these inputs";
  }
  if (missing == nullptr) return absl::OkStatus();
  return absl::UnimplementedError(absl::StrCat("the cuda back end does not take ", missing));
}

struct Ranked {
  double us;
  Config config;
};

void rank(std::vector<Ranked>& configs) {
  std::stable_sort(configs.begin(), configs.end(),
                   [](const Ranked& a, const Ranked& b) { return a.us < b.us; });
}

void add_guesses(const Method& method, const Call& call, std::vector<Ranked>& to) {
  for (Config& config : method.guesses(call))
    to.push_back({method.estimate_us(call, config), std::move(config)});
}

}  // namespace

const Method* MethodEngine::find(std::string_view strategy) const {
  for (const auto& method : methods_) {
    if (method->name() == strategy) return method.get();
  }
  return nullptr;
}

std::vector<const Method*> MethodEngine::methods_for(const Call& call) const {
  std::vector<const Method*> result;
  if (!check_supported(call.problem).ok()) return result;
  for (const auto& method : methods_) {
    if (method->takes(call)) result.push_back(method.get());
  }
  return result;
}

PlanOrError MethodEngine::plan_call(const Call& call, const Config& config) const {
  GD_RETURN_IF_ERROR(check_supported(call.problem));
  const Method* method = find(config.strategy);
  if (method == nullptr)
    return absl::InvalidArgumentError("the cuda back end has no strategy " + config.strategy);
  if (!method->takes(call)) return absl::InvalidArgumentError(config.strategy + " does not take this call");
  GD_RETURN_IF_ERROR(method->check_parameters(config));
  const Gpu::Scope scope(*gpu_);
  return method->plan(call, config);
}

absl::StatusOr<Config> MethodEngine::choose(const Call& call) const {
  GD_RETURN_IF_ERROR(check_supported(call.problem));
  std::vector<Ranked> guesses;
  for (const Method* method : methods_for(call)) add_guesses(*method, call, guesses);
  rank(guesses);
  std::string reason;
  for (Ranked& guess : guesses) {
    const absl::Status status = plan_call(call, guess.config).status();
    if (status.ok()) return std::move(guess.config);
    if (reason.empty()) reason = absl::StrCat(" (", guess.config.strategy, ": ", status.message(), ")");
  }
  return absl::UnimplementedError("no strategy can run this problem on this card" + reason);
}

std::string MethodEngine::version(std::string_view strategy) const {
  const Method* method = find(strategy);
  return method == nullptr ? "" : method->version();
}

absl::StatusOr<Config> MethodEngine::default_config(const Problem& problem, const Strides& strides) const {
  return choose(Call(problem, strides));
}

absl::Status MethodEngine::check(const Problem& problem, const Strides& strides, const Config& config) const {
  return plan_call(Call(problem, strides), config).status();
}

double MethodEngine::estimate_ms(const Problem& problem, const Strides& strides, const Config& config) const {
  const Call call(problem, strides);
  const Method* method = find(config.strategy);
  if (method == nullptr || !method->takes(call) || !method->check_parameters(config).ok()) {
    return std::numeric_limits<double>::infinity();
  }
  return method->estimate_us(call, config) / 1000;
}

std::vector<Strategy> MethodEngine::strategies(const Problem& problem, const Strides& strides) const {
  const Call call(problem, strides);
  std::vector<Strategy> result;
  for (const Method* method : methods_for(call)) {
    const std::vector<Config> guesses = method->guesses(call);
    if (std::any_of(guesses.begin(), guesses.end(),
                    [&](const Config& c) { return plan_call(call, c).ok(); })) {
      result.push_back({method->name(), method->parameters()});
    }
  }
  return result;
}

std::vector<Config> MethodEngine::candidates(const Problem& problem, const Strides& strides) const {
  const Call call(problem, strides);
  const Gpu::Scope scope(*gpu_);
  std::vector<Ranked> all;
  for (const Method* method : methods_for(call)) {
    std::vector<Ranked> own;
    add_guesses(*method, call, own);
    rank(own);
    std::erase_if(own, [&](const Ranked& guess) { return !plan_call(call, guess.config).ok(); });
    if (own.empty()) continue;
    own.resize(std::min(own.size(), kGuessesToTry));
    for (Config& config : method->suggestions(call)) {
      if (plan_call(call, config).ok()) own.push_back({method->estimate_us(call, config), std::move(config)});
    }
    all.insert(all.end(), own.begin(), own.end());
  }
  rank(all);
  std::vector<Config> result;
  result.reserve(all.size());
  for (Ranked& ranked : all) result.push_back(std::move(ranked.config));
  return result;
}

std::vector<Config> MethodEngine::neighbours(const Problem& problem, const Strides& strides,
                                             const Config& config) const {
  const Call call(problem, strides);
  const Method* method = find(config.strategy);
  if (method == nullptr || !method->takes(call) || !method->check_parameters(config).ok()) return {};
  const Gpu::Scope scope(*gpu_);
  std::vector<Config> result = Engine::neighbours(problem, strides, config);
  for (Config& step : method->steps(call, config)) result.push_back(std::move(step));
  return result;
}

PlanOrError MethodEngine::plan(const Problem& problem, const Strides& strides, const Config& config) const {
  const Call call(problem, strides);
  GD_ASSIGN_OR_RETURN(std::unique_ptr<Plan> plan, plan_call(call, config));
  // What was fastest on aligned pointers says little about others, so those get their own default.
  return std::make_unique<CheckedPlan>(*gpu_, call, std::move(plan),
                                       [this](const Call& actual) -> PlanOrError {
                                         GD_ASSIGN_OR_RETURN(const Config untuned, choose(actual));
                                         return plan_call(actual, untuned);
                                       });
}

}  // namespace gd::cuda
