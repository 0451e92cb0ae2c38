// Contexts on the CPU: real database files, the log, threads and lifetimes.
#include <SQLiteCpp/Database.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <future>
#include <thread>
#include <vector>

#include "dispatch/backends.h"
#include "gemmdispatch/gemmdispatch.hpp"
#include "store/database.h"
#include "support/scratch.h"

namespace gemmdispatch {
namespace {

using ::testing::IsSubstring;

constexpr int kSize = 48;
constexpr char kProblem[] = "48,48,48,1,f32";

// Multiplies matrices of ones, and checks every element.
bool multiplies(const Context& context, int m = kSize, int n = kSize, int k = kSize) {
  const std::vector<float> ones(std::max(m, n) * k, 1);
  std::vector<float> c(m * n);
  return context.gemm(row_major(ones.data(), m, k), row_major(ones.data(), k, n), row_major(c.data(), m, n))
             .ok() &&
         c == std::vector<float>(m * n, k);
}

// Takes what the library writes to standard error while `body` runs.
std::string log_of(const std::function<void()>& body) {
  ::testing::internal::CaptureStderr();
  body();
  return ::testing::internal::GetCapturedStderr();
}

class ContextTest : public gd::ScratchTest {
 protected:
  ContextTest() {
    setenv("XDG_DATA_HOME", folder_.c_str(), 1);
    unsetenv("GEMMDISPATCH_DB");
    unsetenv("GEMMDISPATCH_LOG");
  }

  Result<Context> open(const std::string& database = "") const {
    return Context::create({.database = database, .threads = 2, .flags = GD_NO_SHIPPED_TABLES});
  }

  // Makes a config that is not the default the winner, in the default database, and gives its text.
  std::string store_winner(const std::string& source = gd::kOwnTuner) const {
    const auto engine = gd::open_engine("cpu", {.threads = 2}).value();
    gd::Measurement run{.device = engine->device(),
                        .problem = *gd::parse_problem(kProblem),
                        .time_ms = 1,
                        .threads = 2,
                        .source = source};
    const gd::Strides strides = dense_strides(run.problem);
    for (const gd::Config& config : engine->candidates(run.problem, strides)) {
      if (config != *engine->default_config(run.problem, strides)) run.config = config;
    }
    run.phases = {{"kernel", {1}}};
    run.statistic = "median";
    run.version = engine->version(run.config.strategy);
    run.chosen = source == gd::kOwnTuner;
    gd::MeasurementBatch batch;
    EXPECT_EQ(batch.add(run), absl::OkStatus());
    EXPECT_TRUE(gd::Database::open(path_, gd::Database::Access::kWrite).value().commit(batch).ok());
    return to_string(run.config);
  }

  static Plan plan(const Context& context) {
    const gd_matrix square = gd_row_major(nullptr, GD_F32, kSize, kSize);
    return *context.plan(square, square, square);
  }

  const std::string path_ = path("gemmdispatch/gemm.db");
};

TEST_F(ContextTest, WorksWithoutADatabaseAndCreatesNothingAndPrintsNothing) {
  EXPECT_EQ(log_of([&] { EXPECT_TRUE(multiplies(*open())); }), "");
  EXPECT_STREQ(plan(*open()).info().source, "default");
  EXPECT_TRUE(std::filesystem::is_empty(folder_));
}

TEST_F(ContextTest, RunsTheStoredWinner) {
  for (const auto& [tuner, source] : {std::pair{"other", "imported"}, {gd::kOwnTuner, "measured"}}) {
    const std::string config = store_winner(tuner);
    const Context context = *open(path_);
    EXPECT_EQ(plan(context).info().config, config);
    EXPECT_STREQ(plan(context).info().source, source);
    EXPECT_TRUE(multiplies(context));
  }
  EXPECT_STREQ(plan(*Context::create({.flags = GD_NO_DATABASE | GD_NO_SHIPPED_TABLES})).info().source,
               "default");
}

TEST_F(ContextTest, AnEditedWinnerIsPassedOver) {
  const std::string config = store_winner();
  for (const std::string& edit : {std::string("Magic"), std::string("'; ="), config + " no_such_thing=1",
                                  config.substr(0, config.rfind('=')) + "=-9223372036854775808"}) {
    SQLite::Database file(path_, SQLite::OPEN_READWRITE);
    SQLite::Statement update(file, "UPDATE winners SET config = ?");
    update.bind(1, edit);
    update.exec();
    const Context context = *open();
    EXPECT_PRED_FORMAT2(IsSubstring, "passed over " + edit, plan(context).info().reason);
    EXPECT_TRUE(multiplies(context)) << edit;
  }
}

TEST_F(ContextTest, OnlyANamedDatabaseMustBeReadable) {
  EXPECT_EQ(open(path_).code(), GD_DATABASE_ERROR);
  write(path_, std::string(4096, 'x'));
  EXPECT_TRUE(multiplies(*open()));
  setenv("GEMMDISPATCH_DB", path_.c_str(), 1);
  EXPECT_EQ(open().code(), GD_DATABASE_ERROR);
  EXPECT_PRED_FORMAT2(IsSubstring, path_, open().message());
}

TEST_F(ContextTest, RefusesWhatItCannotOpen) {
  EXPECT_EQ(Context::create({.device = "gpu"}).code(), GD_INVALID_ARGUMENT);
  EXPECT_EQ(Context::create({.device = "opencl:99"}).code(), GD_DEVICE_ERROR);
  EXPECT_EQ(Context::create({.threads = -1}).code(), GD_INVALID_ARGUMENT);
  EXPECT_EQ(Context::create({.flags = 64}).code(), GD_INVALID_ARGUMENT);
}

TEST_F(ContextTest, LogsEachProblemOnceUntilAReload) {
  setenv("GEMMDISPATCH_LOG", "1", 1);
  const Context context = *open();
  const auto call = [&] { return log_of([&] { EXPECT_TRUE(multiplies(context)); }); };
  EXPECT_PRED_FORMAT2(IsSubstring, "gemmdispatch: 48,48,48,1,f32 on " + *context.device_name(), call());
  const std::string config = store_winner();
  EXPECT_EQ(call(), "");
  ASSERT_TRUE(context.reload().ok());
  EXPECT_PRED_FORMAT2(IsSubstring, config + " [measured", call());
  EXPECT_EQ(call(), "");
}

TEST_F(ContextTest, AFailedReloadKeepsTheWinners) {
  store_winner();
  const Context context = *open(path_);
  std::filesystem::remove(path_);
  EXPECT_EQ(context.reload().code(), GD_DATABASE_ERROR);
  EXPECT_STREQ(plan(context).info().source, "measured");
}

TEST_F(ContextTest, AReloadFindsItsFileFromAnotherWorkingFolder) {
  store_winner();
  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::current_path(folder_);
  const Result<Context> context = open("gemmdispatch/gemm.db");
  std::filesystem::current_path(before);
  EXPECT_EQ(context->reload().message(), "");
}

TEST_F(ContextTest, AChildGoesOnThoughAnotherThreadWasReadingTheDatabase) {
  store_winner();
  const Context context = *open(path_);
  SQLite::Database writer(path_, SQLite::OPEN_READWRITE);
  writer.exec("BEGIN EXCLUSIVE");
  std::thread reader([&] { EXPECT_TRUE(context.reload().ok()); });
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    writer.exec("ROLLBACK");
    _exit(context.reload().ok() && multiplies(context, 200, 200, 200) ? 0 : 1);
  }
  reader.join();
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(ContextTest, WarmCallsPickUpADatabaseThatWasBusy) {
  store_winner();
  setenv("GEMMDISPATCH_LOG", "1", 1);
  SQLite::Database writer(path_, SQLite::OPEN_READWRITE);
  writer.exec("BEGIN EXCLUSIVE");
  const Context context = *open(path_);
  const auto call = [&] { return log_of([&] { EXPECT_TRUE(multiplies(context)); }); };
  EXPECT_PRED_FORMAT2(IsSubstring, "[default", call());
  writer.exec("COMMIT");
  std::string log;
  for (int tries = 0; tries < 1000 && log.empty(); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    log = call();
  }
  EXPECT_PRED_FORMAT2(IsSubstring, "[measured", log);
}

TEST_F(ContextTest, TheCacheKeepsAWorkingSetButIsBounded) {
  setenv("GEMMDISPATCH_LOG", "1", 1);
  const Context context = *open();
  const auto misses = [&](int shapes) {
    const std::string log = log_of([&] {
      for (int i = 0; i < shapes; ++i)
        ASSERT_TRUE(multiplies(context, 1 + i % 16, 1 + i / 16 % 16, 1 + i / 256));
    });
    return std::count(log.begin(), log.end(), '\n');
  };
  EXPECT_EQ(misses(100), 100);
  EXPECT_EQ(misses(100), 0);
  misses(3000);
  EXPECT_GE(misses(3000), 3000 - 1024);
}

TEST_F(ContextTest, ThreadsCallWhileAnotherReloads) {
  store_winner();
  const Context context = *open();
  std::vector<std::future<bool>> threads(16);
  for (auto& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      bool right = true;
      for (int i = 0; i < 100; ++i) right &= multiplies(context, kSize - i % 3);
      return right;
    });
  }
  for (auto& thread : threads) {
    while (thread.wait_for(std::chrono::microseconds(200)) == std::future_status::timeout)
      ASSERT_TRUE(context.reload().ok());
    EXPECT_TRUE(thread.get());
  }
}

TEST_F(ContextTest, AThreadOutlivesTheContextsThatItUsed) {
  const auto thread_count = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  const auto before = thread_count();
  for (int round = 0; round < 20; ++round) {
    Context first = *open(), second = *open();
    for (int i = 0; i < 4; ++i) ASSERT_TRUE(multiplies(i % 2 == 0 ? first : second, 200, 200, 200));
    // A new context may get this one's address.
    std::thread([&] { first = Context(); }).join();
  }
  // The cached plans kept no engine alive, nor therefore its workers. A joined thread is listed briefly.
  for (int tries = 0; tries < 1000 && thread_count() > before; ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  EXPECT_LE(thread_count(), before);
}

TEST_F(ContextTest, TheHostsPoolMayMakeCallsOfItsOwnWhileOneRuns) {
  struct Host {
    Context context;
    int tasks = 0;
  } host;
  const gd_parallel_for run = [](void* pool, int64_t count, void (*task)(void*, int64_t), void* argument) {
    Host& self = *static_cast<Host*>(pool);
    // A reload and a new shape would clear this thread's cache, and the plan that is running.
    EXPECT_TRUE(self.context.reload().ok());
    EXPECT_TRUE(multiplies(self.context, 2, 2, 2));
    for (int64_t i = count - 1; i >= 0; --i, ++self.tasks) task(argument, i);
  };
  host.context = *Context::create({.threads = 4, .parallel_for = run, .pool = &host});
  EXPECT_TRUE(multiplies(host.context, 300, 300, 300));
  EXPECT_GT(host.tasks, 1);
}

// In a process of its own, since the default context lasts as long as that.
TEST_F(ContextTest, TheDefaultContextServesDestructorsAtExit) {
  struct CallsAtItsEnd {
    ~CallsAtItsEnd() { std::fputs(multiplies(Context(), 200, 200, 200) ? "right;" : "wrong;", stderr); }
  };
  const auto use_and_exit = [&] {
    static const CallsAtItsEnd after_main;
    std::thread([] {
      thread_local const CallsAtItsEnd after_the_cache;
      multiplies(Context());
    }).join();
    std::filesystem::remove_all(folder_.parent_path());
    std::exit(multiplies(Context()) ? 0 : 1);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(use_and_exit(), ::testing::ExitedWithCode(0), "^right;right;$");
}

}  // namespace
}  // namespace gemmdispatch
