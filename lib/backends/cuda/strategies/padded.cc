// Padded...: another strategy, run on copies of the operands that it is fast on.
#include <limits>

#include "backends/cuda/strategies/padded_plan.h"
#include "backends/cuda/strategies/strategies.h"

namespace gd::cuda {
namespace {

constexpr char kScratch[] = "scratch_mb";
// 0 leaves the epilogue to a kernel of its own even where the inner strategy offers to apply it.
constexpr char kFuse[] = "fuse";
constexpr int64_t kLargestScratch = 256;

class Padded : public Method {
 public:
  Padded(const Gpu& gpu, std::unique_ptr<Method> inner, PaddingRules rules)
      : Method(gpu, "Padded" + inner->name()), inner_(std::move(inner)), rules_(std::move(rules)) {}

  std::string version() const override { return inner_->version(); }

  bool takes(const Call& call) const override {
    return call.problem.k > 0 && (divide(call, outline(true)) || divide(call, outline(false)));
  }

  std::vector<Parameter> parameters() const override {
    std::vector<Parameter> parameters = inner_->parameters();
    parameters.push_back({kScratch, {16, 32, 64, 128, kLargestScratch}});
    parameters.push_back({kFuse, {0, 1}});
    return parameters;
  }

  std::vector<Config> guesses(const Call& call) const override {
    return from_inner(call, [&](const Call& inner) { return inner_->guesses(inner); });
  }

  std::vector<Config> suggestions(const Call& call) const override {
    return from_inner(call, [&](const Call& inner) { return inner_->suggestions(inner); });
  }

  std::vector<Config> steps(const Call& call, const Config& config) const override {
    const std::optional<Division> division = divide(call, config);
    if (!division) return {};
    return wrap(inner_->steps(division->panels[0].first.inner, unwrap(config)), config);
  }

  absl::Status check_parameters(const Config& config) const override {
    if (config.get(kScratch) < 1 || config.get(kScratch) > kLargestScratch ||
        (config.get(kFuse, -1) & ~1) != 0) {
      return absl::InvalidArgumentError("scratch_mb must be from 1 to 256, and fuse 0 or 1");
    }
    return inner_->check_parameters(unwrap(config));
  }

  double estimate_us(const Call& call, const Config& config) const override {
    const std::optional<Division> division = divide(call, config);
    if (!division) return std::numeric_limits<double>::infinity();
    const Config inner = unwrap(config);
    double us = 0;
    for (const auto& [panel, count] : division->panels) {
      us += count * (copy_us(panel.a_bytes + panel.b_bytes) + inner_->estimate_us(panel.inner, inner) +
                     copy_us(panel.c_bytes));
    }
    return us;
  }

  PlanOrError plan(const Call& call, const Config& config) const override {
    const std::optional<Division> division = divide(call, config);
    if (!division)
      return absl::InvalidArgumentError("the call needs no padding, or no panel fits in scratch_mb");
    return make_padded_plan(gpu(), call, division->rules, division->full,
                            [&](const Call& inner) { return inner_->plan(inner, unwrap(config)); });
  }

 private:
  struct Division {
    PaddingRules rules;
    Extent full;
    std::vector<std::pair<Panel, int64_t>> panels;  // each kind, and how many there are of it
  };

  Config outline(bool fuse) const { return {name(), {{kScratch, kLargestScratch}, {kFuse, fuse}}}; }
  double copy_us(int64_t bytes) const {
    return bytes == 0 ? 0 : 1.35_fit + 1.22_fit * hardware().memory_us(2.0 * bytes);
  }

  // None if nothing would be padded, or the inner strategy does not take a panel.
  std::optional<Division> divide(const Call& call, const Config& config) const {
    Division division{rules_};
    if (config.get(kFuse) == 0) {
      if (!rules_.whole_rows || !call.problem.has_epilogue()) return std::nullopt;
      division.rules.fuses = [](const Call& /*call*/) { return false; };
    }
    const std::optional<Extent> full = choose_panels(call, division.rules, config.get(kScratch) << 20);
    if (!full) return std::nullopt;
    division.full = *full;
    bool pads = false;
    for (const PanelKind& kind : panel_kinds(call.problem, *full)) {
      const Panel panel = pad_panel(call, kind.extent, division.rules);
      if (!inner_->takes(panel.inner)) return std::nullopt;
      pads = pads || panel.scratch_bytes() > 0;
      division.panels.emplace_back(panel, kind.count);
    }
    return pads ? std::optional(std::move(division)) : std::nullopt;
  }

  // What `ask` gives for the first panel, fused and unfused.
  template <class Ask>
  std::vector<Config> from_inner(const Call& call, Ask ask) const {
    std::vector<Config> configs;
    for (const bool fuse : {true, false}) {
      const std::optional<Division> division = divide(call, outline(fuse));
      if (!division) continue;
      const Panel& first = division->panels[0].first;
      for (Config& config : wrap(ask(first.inner), outline(fuse))) configs.push_back(std::move(config));
      if (first.result == Panel::Result::kFinished) break;
    }
    return configs;
  }

  std::vector<Config> wrap(std::vector<Config> configs, const Config& outer) const {
    for (Config& config : configs) {
      config.strategy = name();
      for (const char* own : {kScratch, kFuse}) config.params[own] = outer.get(own);
    }
    return configs;
  }

  Config unwrap(Config config) const {
    config.strategy = inner_->name();
    for (const char* own : {kScratch, kFuse}) config.params.erase(own);
    return config;
  }

  std::unique_ptr<Method> inner_;
  PaddingRules rules_;
};

}  // namespace

std::unique_ptr<Method> make_padded(const Gpu& gpu, std::unique_ptr<Method> inner, PaddingRules rules) {
  return std::make_unique<Padded>(gpu, std::move(inner), std::move(rules));
}

}  // namespace gd::cuda
