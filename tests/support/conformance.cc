#include "support/conformance.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "support/crash_note.h"
#include "support/rig.h"
#include "support/scale.h"
#include "tune/trial.h"

namespace gd::testing {
namespace {

constexpr int kFailuresShownPerStrategy = 6;

// A valid point of the strategy's space, at any distance from `config`, or else `config`.
Config random_point(const Engine& engine, const Problem& problem, const Strides& strides,
                    const Strategy& strategy, Config config, Dice& dice) {
  const auto move_to = [&](const Config& next) {
    if (engine.check(problem, strides, next).ok()) config = next;
  };
  for (int attempt = 0; attempt < 12; ++attempt) {
    Config next = config;
    for (const auto& [name, values] : strategy.parameters) {
      if (!values.empty() && dice.one_in(2)) next.params[name] = values[dice.bits() % values.size()];
    }
    move_to(next);
  }
  // Some spaces list no parameters, and are reached by steps alone.
  const std::vector<Config> steps = engine.neighbours(problem, strides, config);
  if (!steps.empty()) move_to(steps[dice.bits() % steps.size()]);
  return config;
}

class Suite {
 public:
  Suite(const Engine& engine, const ConformanceOptions& options) : engine_(engine), options_(options) {}

  ConformanceReport run() && {
    for (int64_t done = 0; done < options_.cases; ++done) {
      const int64_t index = options_.first_case + done * options_.step;
      const Case call = make_case(options_.seed, index, options_.max_work);
      case_name_ = absl::StrCat("case ", index, ": ", to_string(call));
      const absl::Status status = run_case(call);
      if (!status.ok()) fail({"setting up"}, status);
      if (report_.failed > 0 && !answers(engine_)) {
        report_.failures.push_back(absl::StrCat("the device stopped answering in ", case_name_));
        break;
      }
    }
    return std::move(report_);
  }

 private:
  absl::Status run_case(const Case& call) {
    Problem problem = call.problem;
    if (problem.packed) problem.trans_b = false;
    absl::StatusOr<Config> untuned = engine_.default_config(problem, call.strides);
    if (absl::IsUnimplemented(untuned.status())) {
      ++report_.unimplemented;
      return absl::OkStatus();
    }
    GD_RETURN_IF_ERROR(untuned.status());
    GD_ASSIGN_OR_RETURN(const Rig rig, Rig::create(engine_, options_.host_memory, call));
    count_words(problem);
    for (const Config& config : configs(problem, call, *untuned)) {
      const std::string name = absl::StrCat(case_name_, " | ", gd::to_string(config), "\n");
      if (options_.verbose) std::fputs(name.c_str(), stderr);
      const CrashNote note(name);
      ++report_.runs;
      ++report_.strategies[config.strategy];
      const auto plan = engine_.plan(problem, call.strides, config);
      const absl::Status status = plan.ok() ? rig.check(**plan) : plan.status();
      if (status.ok()) continue;
      fail(config, status);
      if (!answers(engine_)) break;
    }
    return absl::OkStatus();
  }

  std::vector<Config> configs(const Problem& problem, const Case& call, const Config& untuned) {
    Dice dice(call.seed);
    std::vector<Config> chosen = {untuned};
    const auto add = [&](const Config& config) {
      if (std::find(chosen.begin(), chosen.end(), config) == chosen.end()) chosen.push_back(config);
    };
    const std::vector<Config> candidates = engine_.candidates(problem, call.strides);
    std::vector<std::pair<Strategy, Config>> starts;
    for (const Strategy& strategy : engine_.strategies(problem, call.strides)) {
      report_.strategies.try_emplace(strategy.name);
      const auto first = std::find_if(candidates.begin(), candidates.end(),
                                      [&](const Config& config) { return config.strategy == strategy.name; });
      if (first == candidates.end()) {
        fail({strategy.name}, absl::NotFoundError("the strategy is named, but has no candidate"));
        continue;
      }
      add(*first);
      starts.emplace_back(strategy, *first);
    }
    for (int extra = 0; extra < options_.max_configs && !starts.empty(); ++extra) {
      const auto& [strategy, start] = starts[dice.bits() % starts.size()];
      add(dice.one_in(3) ? candidates[dice.bits() % candidates.size()]
                         : random_point(engine_, problem, call.strides, strategy, start, dice));
    }
    return chosen;
  }

  void count_words(Problem problem) {
    ++report_.types[types_of(problem)];
    problem.a_type = problem.b_type = problem.out_type = DType::kF32;
    problem.precision = Precision::kExact;
    problem.align_a = problem.align_b = problem.align_c = 0;
    const std::vector<std::string> fields = absl::StrSplit(gd::to_string(problem), ',');
    for (size_t i = 5; i < fields.size(); ++i) ++report_.features[fields[i]];
  }

  void fail(const Config& config, const absl::Status& status) {
    ++report_.failed;
    if (++failures_by_strategy_[config.strategy] > kFailuresShownPerStrategy) return;
    report_.failures.push_back(
        absl::StrCat(case_name_, "\n  ", gd::to_string(config), "\n  ", status.message()));
  }

  const Engine& engine_;
  const ConformanceOptions& options_;
  ConformanceReport report_;
  std::string case_name_;
  std::map<std::string, int> failures_by_strategy_;
};

}  // namespace

ConformanceOptions ConformanceOptions::with_environment() const {
  ConformanceOptions options = *this;
  options.cases = scaled(cases);
  options.seed = testing::seed(seed);
  if (const char* text = std::getenv("GEMMDISPATCH_TEST_CASE")) {
    char* end = nullptr;
    options.first_case = std::strtoll(text, &end, 10);
    options.cases = *end == '+' ? std::strtoll(end + 1, nullptr, 10) : 1;
  }
  options.verbose |= std::getenv("GEMMDISPATCH_TEST_VERBOSE") != nullptr;
  return options;
}

ConformanceReport run_conformance(const Engine& engine, const ConformanceOptions& options) {
  return Suite(engine, options).run();
}

std::string to_string(const ConformanceReport& report) {
  const auto counts = [](const auto& map) { return absl::StrJoin(map, "  ", absl::PairFormatter(":")); };
  std::string text =
      absl::StrCat(report.runs, " runs, ", report.failed, " failed; ", report.unimplemented,
                   " cases unimplemented\nstrategies  ", counts(report.strategies), "\ntypes  ",
                   counts(report.types), "\nfeatures  ", counts(report.features), "\n");
  for (const std::string& failure : report.failures) absl::StrAppend(&text, failure, "\n");
  return text;
}

}  // namespace gd::testing
