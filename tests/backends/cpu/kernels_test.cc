// What the conformance suite's random cases reach too seldom: every tile, and every small shape.
#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backends/cpu/cpu_test.h"

namespace gd::cpu {
namespace {

class KernelsTest : public ::testing::TestWithParam<std::string> {
 protected:
  void run(const Problem& problem, const Operands& operands) const {
    const Strides strides = dense_strides(problem);
    EXPECT_OK(engine_->plan(problem, strides, engine_->default_config(problem, strides).value())
                  .value()
                  ->run(operands));
  }

  const std::unique_ptr<Engine> engine_ = open({.threads = 3, .isa = GetParam()});
};

TEST_P(KernelsTest, EveryTileIsRight) {
  for (const char* types : {"f32", "f64", "f16", "bf16", "f32,b=bf16,packed", "i8", "u8"}) {
    const Bench bench(*engine_, absl::StrCat("17,133,70,1,", types));
    int tiles = 0;
    for (const Strategy& strategy : engine_->strategies(bench.problem, bench.strides)) {
      for (const int64_t nr : std::ranges::find(strategy.parameters, "nr", &Parameter::name)->values) {
        for (int mr = 1; mr <= 16; ++mr) {
          const std::string config = absl::StrCat(strategy.name, " mc=99 nc=999 kc=99 order=", mr % 2,
                                                  " prefetch=", mr % 3 * 64, " mr=", mr, " nr=", nr);
          if (!bench.plan(config).ok()) continue;
          EXPECT_OK(bench.check(config)) << types << " " << config;
          ++tiles;
        }
      }
    }
    EXPECT_GT(tiles, 15) << types;
  }
}

TEST_P(KernelsTest, FoldedTilesAreRightWhereverKAndNEnd) {
  int turn = 0, ran = 0;
  for (const char* words : {"f32", "f32,NT,beta", "f32,TN", "f64", "f64,NT,beta", "bf16", "bf16,NT"}) {
    for (const int k : {1, 2, 3, 8, 13, 38, 67}) {
      const std::string problem = absl::StrCat("19,", 1 + turn++ * 7 % 53, ",", k, ",1,", words);
      const Bench bench(*engine_, problem);
      for (const char* strategy : {"ReshapedOnlyRHS", "Reshaped"}) {
        for (const int fold : {2, 4}) {
          for (const int nr : {2, 4, 6, 8, 12, 16, 24}) {
            const std::string config = absl::StrCat(strategy, " mc=99 nc=999 kc=40 fold=", fold, " nr=", nr,
                                                    " mr=", 1 + (turn + nr / 2) % 8, " swap=", turn % 2);
            if (!bench.plan(config).ok()) continue;
            EXPECT_OK(bench.check(config)) << problem << " " << config;
            ++ran;
          }
        }
      }
    }
  }
  EXPECT_GT(ran, 150);
  EXPECT_OK(Bench(*engine_, "19,70,13,1,f32").check("Reshaped mc=99 nc=999 kc=40 fold=4 mr=1 nr=32"))
      << "a tile that is never folded";
}

// With a short K, a task takes the second half of its items, rows or columns backward.
TEST_P(KernelsTest, TasksThatTurnBackCoverCOnce) {
  for (const char* problem : {"53,150,5,1,f32,beta", "2,90,9,1,f64,NT,beta", "30,70,12,7,i8,beta"}) {
    const Bench bench(*engine_, problem);
    const int nr = bench.problem.a_type == DType::kF64 ? 8 : 16;
    for (const char* split :
         {"split_m=2", "split_n=2", "split_batch=2", "split_batch=3 split_m=2 split_n=2"}) {
      for (const char* blocks : {"mc=99 nc=999 kc=99", "mc=6 nc=32 kc=4", "mc=9 nc=999 kc=99"}) {
        for (const int order : {0, 1}) {
          const std::string config =
              absl::StrCat("Reshaped mr=2 nr=", nr, " order=", order, " ", split, " ", blocks);
          EXPECT_OK(bench.check(config)) << problem << " " << config;
        }
      }
    }
  }
}

TEST_P(KernelsTest, DotIsRightOnCopiesOfRowsThatLieAwkwardly) {
  for (const char* problem :
       {"5,70,1024,1,f32,NT", "70,5,1024,1,f64,NT,beta", "3,90,301,2,bf16,NT", "90,3,301,1,u8,NT"}) {
    const Bench bench(*engine_, problem);
    for (const int order : {0, 1, 2}) {
      const std::string config = absl::StrCat("Dot mr=2 nr=2 mc=64 nc=64 kc=128 order=", order);
      EXPECT_OK(bench.check(config)) << problem << " " << config;
    }
  }
}

TEST_P(KernelsTest, SmallShapesAreRightInEveryStrategyForThem) {
  int turn = 0;
  for (const int m : {1, 2, 3, 4, 101}) {
    for (const int n : {1, 2, 3, 5, 8}) {
      for (const int k : {1, 2, 3, 4, 8}) {
        for (const char* batch : {"1,", "77,"}) {
          const char* const words[] = {"f32",    "f32,NT,beta", "f64", "f32,TN", "f32,broadcast_b",
                                       "f64,TT", "f32,beta"};
          const std::string problem = absl::StrCat(m, ",", n, ",", k, ",", batch, words[turn++ % 7]);
          const Bench bench(*engine_, problem);
          EXPECT_OK(bench.check()) << problem;
          for (const char* config :
               {"Shuffle", "Shuffle split_m=2 split_batch=3", "Tiny mr=3 nr=8 split_batch=2"}) {
            if (!bench.plan(config).ok()) continue;
            EXPECT_OK(bench.check(config)) << problem << " " << config;
          }
        }
      }
    }
  }
}

TEST_P(KernelsTest, ResidentIsRightForEveryKAndWidth) {
  const char* const words[] = {"1,f32",      "5,f32,NT,beta", "1,f64,NT", "3,f32,TN",
                               "4,f64,beta", "1,f64,TT",      "2,f32"};
  int turn = 0, ran = 0, grouped = 0;
  for (int k = 1; k <= 16; ++k) {
    for (const int n : {1, 2, 3, 4, 5, 8, 13, 16, 21}) {
      const std::string problem = absl::StrCat(5 + turn % 11, ",", n, ",", k, ",", words[turn % 7]);
      const Bench bench(*engine_, problem);
      for (const char* tile :
           {"mr=1 nr=4", "mr=1 nr=8", "mr=1 nr=16", "mr=2 nr=8", "mr=2 nr=16", "mr=3 nr=16"}) {
        const std::string config =
            absl::StrCat("Resident ", tile, turn % 3 == 0 ? " split_m=2 split_batch=2" : "");
        if (!bench.plan(config).ok()) continue;
        EXPECT_OK(bench.check(config)) << problem << " " << config;
        ++ran, grouped += tile[3] != '1';
      }
      ++turn;
    }
  }
  if (!GetParam().starts_with("avx")) return;
  EXPECT_GT(ran, 150);
  EXPECT_GT(grouped, 3);
}

TEST_P(KernelsTest, StackedRowsOfATransposedAAreRight) {
  for (const char* type : {"f32", "f64"}) {
    for (int m = 2; m <= 16; ++m) {
      const Bench bench(*engine_,
                        absl::StrCat(m, ",", 1 + m % 4 + m % 3 * 2, ",", 30 + m, ",1,", type, ",TN,beta"));
      for (const int nr : {4, 8}) {
        const std::string config = absl::StrCat("Native mc=99 nc=99 kc=99 mr=", m, " nr=", nr);
        if (!bench.plan(config).ok() && (m > 4 || nr == 8)) continue;
        EXPECT_OK(bench.check(config)) << type << " " << m << " " << config;
      }
    }
  }
}

TEST_P(KernelsTest, EdgesAndSpreadColumnsAreRight) {
  for (const char* words : {"f32,beta", "f64,NT", "f32,TT,bias,relu", "f16,out=f32", "i8,NT,beta"}) {
    for (const int n : {17, 34, 67, 103}) {
      const Bench bench(*engine_, absl::StrCat("23,", n, ",75,2,", words));
      for (const char* config : {"Reshaped mr=1 nr=16 mc=8 nc=32 kc=40 edge=1 split_n=2",
                                 "Reshaped mr=1 nr=16 mc=99 nc=999 kc=99 edge=1 split_m=2 order=1",
                                 "Dot mr=2 nr=4 mc=5 nc=50 kc=64 order=2"}) {
        EXPECT_OK(bench.check(config)) << words << " " << n << " " << config;
      }
    }
  }
}

TEST_P(KernelsTest, LookingAheadChangesNoBit) {
  for (const char* problem : {"130,270,1300,2,f32,beta", "400,410,100,1,f64,TT", "2,3,70001,1,f32,NT",
                              "40,900,700,1,bf16,packed"}) {
    const Bench bench(*engine_, problem);
    const size_t bytes = bench.problem.m * bench.problem.n * size_of(bench.problem.out_type);
    const auto* c = static_cast<const char*>(bench.trial->first_set().c);
    Config config = engine_->default_config(bench.problem, bench.strides).value();
    config.params["lookahead"] = 0;
    EXPECT_OK(bench.check(to_string(config))) << problem;
    const std::string without(c, bytes);
    config.params["lookahead"] = 1;
    for (const int probe : {0, 1}) {
      config.params["probe"] = probe;
      EXPECT_OK(bench.check(to_string(config))) << problem;
      EXPECT_TRUE(std::string(c, bytes) == without) << problem;
    }
  }
}

TEST_P(KernelsTest, AnUnsignedBRunsSwapped) {
  for (const char* problem : {"70,300,131,2,i8,b=u8,beta", "1,999,64,1,i8,b=u8,NT", "200,1,77,1,i8,b=u8,TN",
                              "33,65,3000,1,i8,b=u8,TT,out=f32,row_scale,col_scale,bias=row"}) {
    EXPECT_OK(Bench(*engine_, problem).check()) << problem;
  }
}

TEST_P(KernelsTest, IntegerSumsDoNotSaturate) {
  constexpr int kSize = 20, kDepth = 4099;
  const std::vector<int8_t> b(kDepth * kSize, -128);
  for (const auto& [type, value] : {std::pair{DType::kU8, 255}, {DType::kI8, -128}, {DType::kI8, 127}}) {
    const std::vector<uint8_t> a(kSize * kDepth, value);
    std::vector<int32_t> c(kSize * kSize);
    run(make_problem(kSize, kSize, kDepth, 1, type), {a.data(), b.data(), c.data()});
    EXPECT_EQ(c, std::vector<int32_t>(c.size(), value * -128 * kDepth));
  }
}

TEST_P(KernelsTest, EverySixteenBitValueConvertsAndRoundsAsTheReferenceDoes) {
  constexpr int kCount = 1 << 16;
  constexpr float kFactor = 1.5;  // makes ties, overflows and subnormal results
  std::vector<uint16_t> b(kCount), c(kCount);
  for (int i = 0; i < kCount; ++i) b[i] = i;
  for (const DType type : {DType::kF16, DType::kBF16}) {
    Problem problem = make_problem(1, kCount, 1, 1, type);
    problem.a_type = DType::kF32;
    run(problem, {&kFactor, b.data(), c.data()});
    int wrong = 0;
    for (int i = 0; i < kCount; ++i) {
      uint16_t rounded = 0;
      store_element(type, &rounded, 0, kFactor * load_element(type, b.data(), i));
      const double expected = load_element(type, &rounded, 0), found = load_element(type, c.data(), i);
      wrong += std::isnan(expected) ? !std::isnan(found) : found != expected;
    }
    EXPECT_EQ(wrong, 0) << to_string(type);
  }
}

TEST_P(KernelsTest, ActivationsAreAccurateOverTheirWholeRange) {
  std::vector<float> x = {NAN, INFINITY, 3e38, -3e38, 1e-30};
  for (int i = -12000; i <= 12000; ++i) x.push_back(i / 100.0F);
  const auto logistic = [](double v) { return 1 / (1 + std::exp(-v)); };
  const std::pair<Activation, std::function<double(double)>> factors[] = {
      {Activation::kRelu, [](double v) { return v > 0; }},
      {Activation::kSilu, logistic},
      {Activation::kGelu, [](double v) { return std::erfc(-v / M_SQRT2) / 2; }},
      {Activation::kGeluTanh,
       [&](double v) { return logistic(std::sqrt(8 / M_PI) * (v + 0.044715 * v * v * v)); }}};
  for (const auto& [activation, factor] : factors) {
    Problem problem = make_problem(1, std::ssize(x), 1, 1, DType::kF32);
    problem.activation = activation;
    const float one = 1;
    std::vector<float> y(x.size());
    run(problem, {&one, x.data(), y.data()});
    EXPECT_TRUE(std::isnan(y[0]));
    EXPECT_EQ(y[1], INFINITY);
    for (size_t i = 2; i < x.size(); ++i)
      ASSERT_NEAR(y[i], x[i] * factor(x[i]), 5e-7 * std::abs(x[i])) << x[i];
  }
}

INSTANTIATE_TEST_SUITE_P(All, KernelsTest, ::testing::ValuesIn(instruction_sets()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace gd::cpu
