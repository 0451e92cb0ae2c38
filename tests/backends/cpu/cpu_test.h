#pragma once

#include <memory>
#include <string>

#include "backends/cpu/backend.h"
#include "gtest/gtest.h"
#include "tune/trial.h"

namespace gd::cpu {

inline std::unique_ptr<Engine> open(const EngineOptions& options) { return backend().open(options).value(); }

// A problem with dense operands, on which configs are held to the reference.
class Bench {
 public:
  Bench(const Engine& engine, const std::string& text)
      : engine_(engine),
        problem(parse_problem(text).value()),
        strides(dense_strides(problem)),
        trial(Trial::create(engine, problem, strides).value()) {}

  absl::StatusOr<std::unique_ptr<Plan>> plan(const std::string& config) const {
    return engine_.plan(
        problem, strides,
        (config.empty() ? engine_.default_config(problem, strides) : parse_config(config)).value());
  }

  // An empty config is the default.
  absl::Status check(const std::string& config = "") const {
    const auto made = plan(config);
    return made.ok() ? trial->check(**made, Coverage::kWide) : made.status();
  }

 private:
  const Engine& engine_;

 public:
  const Problem problem;
  const Strides strides;
  const std::unique_ptr<Trial> trial;
};

}  // namespace gd::cpu

#define EXPECT_OK(status) EXPECT_EQ(status, absl::OkStatus())
