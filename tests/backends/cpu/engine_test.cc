#include <atomic>
#include <cstdlib>
#include <cstring>
#include <random>
#include <vector>

#include "absl/strings/match.h"
#include "backends/cpu/blocking.h"
#include "backends/cpu/claims.h"
#include "backends/cpu/cpu_test.h"
#include "backends/cpu/scratch.h"
#include "backends/cpu/workers.h"
#include "support/allocations.h"

namespace gd::cpu {
namespace {

using testing::allocations;

constexpr char kSplitK[] = "Reshaped mr=2 nr=16 mc=8 nc=32 kc=32 split_k=3 split_m=2";

TEST(Engine, NamesTheSettingThatItCannotUse) {
  EXPECT_TRUE(absl::StrContains(backend().open({.isa = "sse9"}).status().message(), "portable"));
  EXPECT_EQ(open({.isa = "Portable"})->device().family, "portable");
  EXPECT_TRUE(absl::IsNotFound(backend().open({.index = 1}).status()));
  setenv("GEMMDISPATCH_THREADS", "many", 1);
  EXPECT_TRUE(absl::StrContains(backend().open({}).status().message(), "GEMMDISPATCH_THREADS"));
  setenv("GEMMDISPATCH_THREADS", "5", 1);
  EXPECT_EQ(open({})->threads(), 5);
  EXPECT_EQ(open({.threads = 2})->threads(), 2);
  unsetenv("GEMMDISPATCH_THREADS");
}

TEST(Engine, RunsAnEditedConfigRightOrRefusesIt) {
  const auto engine = open({.threads = 3});
  const int64_t values[] = {-1, 0, 1, 1, 2, 3, 4, 5, 7, 8, 16, 17, 48, 64, 1000, 1 << 14, 1 << 24, INT64_MAX};
  std::mt19937 random(1);
  int ran = 0, refused = 0;
  for (const char* text : {"37,5,150,3,f16,TN,bias=row,silu", "9,70,131,1,i8,NT,out=f32,row_scale,col_scale",
                           "50,1,99,1,bf16,bias=row,beta", "21,45,67,2,u8,packed,broadcast_b", "3,3,3,50,f32",
                           "40,7,66,1,f32,beta", "11,13,0,2,f64,beta"}) {
    const Bench bench(*engine, text);
    const std::vector<Config> starts = engine->candidates(bench.problem, bench.strides);
    for (int i = 0; i < 600; ++i) {
      Config config = starts[random() % starts.size()];
      for (auto& [name, value] : config.params) {
        if (random() % 4 == 0) value = values[random() % std::size(values)];
      }
      if (!engine->check(bench.problem, bench.strides, config).ok()) {
        ++refused;
        continue;
      }
      ++ran;
      EXPECT_GT(engine->estimate_ms(bench.problem, bench.strides, config), 0);
      EXPECT_OK(bench.check(to_string(config))) << text << " " << to_string(config);
    }
  }
  EXPECT_GT(ran, 500);
  EXPECT_GT(refused, 500);
}

TEST(Engine, BoundsItsMemoryByTheCachesWhateverTheProblem) {
  const Machine machine = detect_machine("").value();
  for (const int threads : {1, 2, 96}) {
    const auto engine = open({.threads = threads});
    for (const char* text :
         {"1000000,1000000,1000000,1,f16,TT", "1,100000000,100000,1,i8", "100000000,2,9999,1,bf16,TN",
          "4,4,100000000000,1,f32,TN", "1,1,1,1000000000000,f64,gelu"}) {
      const Problem problem = parse_problem(text).value();
      const Strides strides = dense_strides(problem);
      const Schedule schedule = to_schedule(engine->default_config(problem, strides).value()).value();
      const Product product = make_product(problem, strides);
      Blocking blocking;
      ASSERT_EQ(derive_blocking(machine, schedule.swap ? swap_factors(product) : product, schedule, blocking),
                nullptr);
      EXPECT_LE(blocking.scratch_bytes, 4 * machine.l2) << text;
    }
  }
}

TEST(Engine, GivesTheSameBitsOnAHostsPoolThatRunsOtherCallsMeanwhile) {
  struct Host {
    std::function<void()> meanwhile;
    int64_t tasks = 0;
  } host;
  const auto backwards = [](void* pool, int64_t count, void (*task)(void*, int64_t), void* argument) {
    for (Host& self = *static_cast<Host*>(pool); count-- > 0; ++self.tasks) {
      task(argument, count);
      self.meanwhile();
    }
  };
  const auto ours = open({.threads = 4}), hosted = open({.threads = 4, .parallel_for = {backwards, &host}});
  const Bench first(*ours, "20,40,300,1,f32"), second(*hosted, "20,40,300,1,f32"),
      other(*ours, "20,40,99,1,f32");
  host.meanwhile = [&] { EXPECT_OK(other.check(kSplitK)); };
  EXPECT_OK(first.check(kSplitK));
  EXPECT_OK(second.check(kSplitK));
  EXPECT_EQ(host.tasks, 6);
  EXPECT_EQ(std::memcmp(first.trial->first_set().c, second.trial->first_set().c, 20 * 40 * sizeof(float)), 0);
}

TEST(Engine, OneTaskOfALengthyProductCanDoTheWorkOfAll) {
  const auto only_the_second = [](void*, int64_t, void (*task)(void*, int64_t), void* argument) {
    task(argument, 1);
  };
  const auto ours = open({.threads = 4}), hosted = open({.threads = 4, .parallel_for = {only_the_second}});
  for (const char* problem : {"1101,403,420,1,f32,beta", "300,290,310,9,f16,TN,bias,gelu"}) {
    const Bench first(*ours, problem), second(*hosted, problem);
    const Problem& p = first.problem;
    for (const char* config :
         {"", "Reshaped mr=2 nr=16 mc=40 nc=96 kc=999 split_m=2 split_n=2 edge=1 lookahead=1",
          "Reshaped mr=2 nr=16 mc=40 nc=200 kc=100 split_m=2 split_k=2"}) {
      EXPECT_OK(first.check(config)) << problem << " " << config;
      EXPECT_OK(second.check(config)) << problem << " " << config;
      EXPECT_EQ(std::memcmp(first.trial->first_set().c, second.trial->first_set().c,
                            p.m * p.n * p.batch * size_of(p.out_type)),
                0);
    }
  }
}

TEST(Claims, HandOutEachPieceOnceAndAnOwnersFromTheFront) {
  constexpr int kTasks = 3;
  Claims claims;
  EXPECT_EQ(claims.take(0, 1), Claims::kPieces - 1);
  EXPECT_EQ(claims.take(0, 0), 0);
  std::atomic<int> taken[kTasks][Claims::kPieces] = {};
  taken[0][0] = taken[0][Claims::kPieces - 1] = 1;
  Workers{kTasks}.run(kTasks, /*brief=*/false, [&](int64_t taker) {
    for (int owner = 0; owner < kTasks; ++owner) {
      while (const auto piece = claims.take(owner, taker)) ++taken[owner][*piece];
    }
  });
  for (const auto& pieces : taken) {
    for (const int times : pieces) EXPECT_EQ(times, 1);
  }
}

TEST(Engine, AllocatesNothingInAWarmRun) {
  const auto engine = open({.threads = 2});
  const Bench bench(*engine, "4,4,4,999,f32,NT");
  for (const char* config : {"", kSplitK, "Tiny mr=4 nr=4 split_batch=2"}) {
    const int64_t before_planning = allocations;
    const auto plan = bench.plan(config).value();
    EXPECT_OK(plan->run(bench.trial->first_set()));
    const int64_t warm = allocations;
    EXPECT_GT(warm, before_planning);
    EXPECT_OK(plan->run(bench.trial->first_set()));
    EXPECT_EQ(allocations, warm) << config;
  }
}

TEST(Scratch, IsKeptForTheNextCallAndReportsFailure) {
  const auto borrow = [](size_t bytes) { return Scratch(Scratch::Use::kPacking, bytes).data(); };
  char* const memory = borrow(1 << 20);
  *memory = 'x';
  EXPECT_EQ(*borrow(1 << 19), 'x');
  EXPECT_FALSE(Scratch(Scratch::Use::kPacking, size_t{1} << 60).ok());
  EXPECT_NE(borrow(1), nullptr);
}

}  // namespace
}  // namespace gd::cpu
