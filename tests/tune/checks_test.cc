// A check that cannot fail is worthless, so each kind of fault is planted and must be found.
#include <gtest/gtest.h>

#include <cstring>

#include "absl/strings/match.h"
#include "support/conformance.h"
#include "support/loop_engine.h"
#include "tune/trial.h"

namespace gd::testing {
namespace {

LoopEngine engine_with(Fault fault) {
  LoopEngine engine;
  engine.fault = [fault](const Config&) { return fault; };
  return engine;
}

ConformanceReport small_suite(Fault fault, bool host_memory = true) {
  return run_conformance(engine_with(fault),
                         {.cases = 160, .max_work = 20000, .max_configs = 1, .host_memory = host_memory});
}

absl::StatusOr<std::unique_ptr<Trial>> make_trial(const Engine& engine, const char* text) {
  const Problem problem = parse_problem(text).value();
  return Trial::create(engine, problem, dense_strides(problem));
}

absl::Status trial_check(Fault fault, const char* text, Strictness strictness = Strictness::kOurs) {
  const LoopEngine engine = engine_with(fault);
  const auto trial = make_trial(engine, text).value();
  const auto plan = engine.plan(trial->problem(), trial->strides(), {"Near"}).value();
  return trial->check(*plan, Coverage::kQuick, strictness);
}

TEST(Conformance, PassesRightLoops) {
  for (const bool host_memory : {true, false}) {
    const ConformanceReport report = small_suite(Fault::kNone, host_memory);
    EXPECT_EQ(report.failed, 0) << to_string(report);
    EXPECT_GT(report.strategies.at("Far"), 50);
    EXPECT_GT(report.unimplemented, 0);
  }
}

TEST(Conformance, FindsEachFault) {
  const std::pair<Fault, const char*> faults[] = {
      {Fault::kDropsLastProduct, "wrong answer"}, {Fault::kRoundsPartialSum, "wrong answer"},
      {Fault::kSkipsLastElement, "wrong answer"}, {Fault::kWritesPastRow, "stray write"},
      {Fault::kMultipliesGapByZero, "nan"},       {Fault::kReadsCWhenBetaIsZero, "nan"},
      {Fault::kVariesBetweenRuns, "other bits"},  {Fault::kSkipsZeros, "nan"},
      {Fault::kMultipliesEdgeByZero, "nan, not"}};
  for (const auto& [fault, message] : faults) {
    const ConformanceReport report = small_suite(fault);
    ASSERT_GT(report.failed, fault >= Fault::kSkipsZeros ? 0 : 12) << message;
    EXPECT_LE(report.failures.size(), 12) << "the output is capped";
    EXPECT_TRUE(absl::StrContains(report.failures[0], message)) << report.failures[0];
  }
}

TEST(Trial, PassesRightAnswers) {
  for (const char* problem :
       {"300,200,40,1,f32,TT,beta,bias", "3,3,3,20000,f16,broadcast_b", "4,4,400000,1,f32,TN",
        "70,90,0,2,f32,bias=row", "100,3,5,7,f16,out=f32,align_a=16,align_c=8"}) {
    EXPECT_EQ(trial_check(Fault::kNone, problem), absl::OkStatus()) << problem;
  }
}

TEST(Trial, FindsOneDroppedProductInALongSum) {
  EXPECT_TRUE(absl::IsDataLoss(trial_check(Fault::kDropsLastProduct, "4,4,100000,1,f32")));
  EXPECT_TRUE(absl::IsDataLoss(trial_check(Fault::kDropsLastProduct, "8,8,8192,1,f16")));
}

TEST(Trial, FindsOneSixteenBitPartialSumUnlessItIsAllowed) {
  EXPECT_TRUE(absl::IsDataLoss(trial_check(Fault::kRoundsPartialSum, "16,16,2048,1,f16")));
  EXPECT_TRUE(trial_check(Fault::kRoundsPartialSum, "16,16,2048,1,f16,acc=f16").ok());
  EXPECT_TRUE(trial_check(Fault::kRoundsPartialSum, "16,16,2048,1,f16", Strictness::kPeer).ok());
}

TEST(Trial, SamplesTheLastElementOfALargeOutput) {
  EXPECT_TRUE(absl::IsDataLoss(trial_check(Fault::kSkipsLastElement, "301,299,1,5,f32")));
}

TEST(Trial, RotatesThroughAlignedCopiesOfTheOperands) {
  LoopEngine engine;
  engine.rotation = 100000;
  const auto trial = make_trial(engine, "33,35,37,1,f32").value();
  const auto plan = engine.plan(trial->problem(), trial->strides(), {"Near"}).value();
  const std::span<const Operands> sets = trial->operands(*plan).value();
  ASSERT_EQ(sets.size(), 7);
  for (const Operands& set : sets.subspan(1)) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(set.b) % 256, 0);
    EXPECT_NE(set.b, sets[0].b);
    EXPECT_EQ(std::memcmp(set.b, sets[0].b, 35 * 37 * sizeof(float)), 0);
  }
}

TEST(Trial, RefusesWhatWouldNotFitInMemory) {
  const absl::Status status = make_trial(LoopEngine(), "1000000,1000000,8,1,f32").status();
  EXPECT_TRUE(absl::StrContains(status.message(), "need 4000.1 GB")) << status;
}

}  // namespace
}  // namespace gd::testing
