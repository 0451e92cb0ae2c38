#include "support/loop_engine.h"

#include <cstdlib>
#include <cstring>

#include "core/arithmetic.h"
#include "core/status.h"

namespace gd::testing {
namespace {

class LoopPlan : public Plan {
 public:
  LoopPlan(const Problem& problem, const Strides& strides, Config config, Fault fault)
      : p_(problem), s_(strides), config_(std::move(config)), fault_(fault) {}

  const Config& config() const { return config_; }

  absl::Status run(const Operands& operands) const override {
    backwards_ = fault_ == Fault::kVariesBetweenRuns && !backwards_;
    const int64_t elements = p_.batch * p_.m * p_.n - (fault_ == Fault::kSkipsLastElement ? 1 : 0);
    for (int64_t e = 0; e < elements; ++e) compute(operands, e / p_.n / p_.m, e / p_.n % p_.m, e % p_.n);
    if (fault_ == Fault::kWritesPastRow && p_.m > 1 && s_.ldc > p_.n) {
      store_element(p_.out_type, operands.c, p_.n, 0);
    }
    return absl::OkStatus();
  }

 private:
  void compute(const Operands& operands, int64_t item, int64_t i, int64_t j) const {
    const auto a = [&](int64_t k) -> float {
      return load_element(p_.a_type, operands.a,
                          item * s_.batch_a + (p_.trans_a ? k * s_.lda + i : i * s_.lda + k));
    };
    const auto b = [&](int64_t k) -> float {
      return load_element(p_.b_type, operands.b,
                          item * s_.batch_b + (p_.trans_b ? j * s_.ldb + k : k * s_.ldb + j));
    };
    float sum = 0;
    for (int64_t step = 0; step < p_.k - (fault_ == Fault::kDropsLastProduct ? 1 : 0); ++step) {
      const int64_t k = backwards_ ? p_.k - 1 - step : step;
      if (fault_ != Fault::kSkipsZeros || b(k) != 0) sum += a(k) * b(k);
      if (fault_ == Fault::kRoundsPartialSum && step == p_.k / 2) {
        uint16_t half = 0;
        store_element(DType::kF16, &half, 0, sum);
        sum = load_element(DType::kF16, &half, 0);
      }
    }
    if (fault_ == Fault::kMultipliesGapByZero && p_.k > 0 && !p_.trans_a && i + 1 < p_.m) sum += 0 * a(p_.k);
    if (fault_ == Fault::kMultipliesEdgeByZero && p_.k > 0) sum += 0 * a(p_.k - 1);

    const int64_t at = item * s_.batch_c + i * s_.ldc + j;
    double value = operands.alpha * sum;
    if (operands.beta != 0 || fault_ == Fault::kReadsCWhenBetaIsZero) {
      value += operands.beta * load_element(p_.out_type, operands.c, at);
    }
    if (p_.bias != Bias::kNone)
      value += load_element(p_.out_type, operands.bias, p_.bias == Bias::kRow ? i : j);
    store_element(p_.out_type, operands.c, at, value);
  }

  Problem p_;
  Strides s_;
  Config config_;
  Fault fault_;
  mutable bool backwards_ = false;
};

}  // namespace

absl::StatusOr<Config> LoopEngine::default_config(const Problem& problem, const Strides& strides) const {
  const bool known_type = problem.a_type == DType::kF32 || problem.a_type == DType::kF16;
  if (!known_type || problem.activation != Activation::kNone || problem.packed) {
    return absl::UnimplementedError("plain loops cannot run this");
  }
  return candidates(problem, strides).front();
}

absl::Status LoopEngine::check(const Problem& /*problem*/, const Strides& /*strides*/,
                               const Config& config) const {
  return config.get("x") == 9 && config.get("y") == 9 ? absl::InvalidArgumentError("too large a tile")
                                                      : absl::OkStatus();
}

std::vector<Strategy> LoopEngine::strategies(const Problem& /*problem*/, const Strides& /*strides*/) const {
  const std::vector<int64_t> digits = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
  const std::vector<Parameter> parameters = {{"x", digits}, {"y", digits}};
  return {{"Near", parameters}, {"Far", parameters}};
}

std::vector<Config> LoopEngine::candidates(const Problem& /*problem*/, const Strides& /*strides*/) const {
  return {{"Near", {{"x", 0}, {"y", 0}}}, {"Far", {{"x", 0}, {"y", 0}}}};
}

absl::StatusOr<std::unique_ptr<Plan>> LoopEngine::plan(const Problem& problem, const Strides& strides,
                                                       const Config& config) const {
  GD_RETURN_IF_ERROR(check(problem, strides, config));
  return std::make_unique<LoopPlan>(problem, strides, config, fault(config));
}

absl::StatusOr<Buffer> LoopEngine::allocate(size_t bytes) const {
  return Buffer(std::aligned_alloc(256, round_up(static_cast<int64_t>(bytes), 256)), std::free);
}

absl::Status LoopEngine::copy(void* to, const void* from, size_t bytes) const {
  std::memcpy(to, from, bytes);
  return absl::OkStatus();
}

absl::StatusOr<Stopwatch> LoopEngine::stopwatch(const Plan& plan, std::span<const Operands> /*sets*/,
                                                int64_t /*calls*/, std::string_view /*label*/) const {
  return [this, &plan] { return time_ms(static_cast<const LoopPlan&>(plan).config()); };
}

std::vector<KernelLaunch> LoopEngine::profile(const Plan& plan, const Operands& /*operands*/) const {
  return {{.name = gd::to_string(static_cast<const LoopPlan&>(plan).config())}};
}

}  // namespace gd::testing
