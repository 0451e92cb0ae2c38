// GEMMDISPATCH_RECORD. Each program is a child process, since a process reads the variable once.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <map>
#include <thread>
#include <vector>

#include "gemmdispatch/gemmdispatch.hpp"
#include "store/csv.h"
#include "support/scratch.h"

namespace gemmdispatch {
namespace {

using Calls = std::map<std::string, int64_t>;
using Program = std::function<void()>;

void multiply(int size, int times) {
  const std::vector<float> ones(size * size, 1);
  std::vector<float> c(ones.size());
  const auto a = row_major(ones.data(), size, size);
  for (int i = 0; i < times; ++i) {
    if (!gemm(a, a, row_major(c.data(), size, size)).ok() || c.back() != size) _exit(3);
  }
}

// Gives the child's process id.
pid_t run_child(const Program& program) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    program();
    std::exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_TRUE(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)) << status;
  return child;
}

class Record : public gd::ScratchTest {
 protected:
  pid_t record(const std::string& name, const Program& program, const std::string& prefix = "") const {
    return run_child([&] {
      setenv("GEMMDISPATCH_RECORD", (prefix + path(name)).c_str(), 1);
      setenv("GEMMDISPATCH_THREADS", "1", 1);
      setenv("XDG_DATA_HOME", folder_.c_str(), 1);
      unsetenv("GEMMDISPATCH_DB");
      if (std::freopen(path("errors").c_str(), "w", stderr) != nullptr) program();
    });
  }

  // Also checks that no problem has two rows.
  Calls calls(const std::string& name = "shapes.csv") const {
    Calls found;
    const absl::Status status = gd::read_csv(read(name), name, [&](const gd::CsvRow& row) {
      if (row.line == 1) {
        EXPECT_EQ(row.cells, (std::vector<std::string>{"problem", "calls", "time_ms"}));
      } else {
        EXPECT_TRUE(found.emplace(row.cells.at(0), std::stoll(row.cells.at(1))).second) << row.cells[0];
        EXPECT_GT(std::stod(row.cells.at(2)), 0);
      }
      return absl::OkStatus();
    });
    EXPECT_TRUE(status.ok()) << status;
    return found;
  }
};

TEST_F(Record, CountsEveryCallOfEveryThreadAndPlan) {
  record("shapes.csv", [] {
    static const float ones[9] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
    float unused[9];
    const gd_matrix a = row_major(ones, 3, 3), c = row_major(unused, 3, 3);
    gd_plan* plan = nullptr;
    gd_plan_create(nullptr, &a, &a, 0, &c, nullptr, &plan);
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([plan] {
        multiply(4, 20001);
        float own[9];
        for (int i = 0; i < 10001; ++i) gd_plan_run(plan, 1, ones, ones, 0, own, nullptr);
      });
    }
    threads.clear();
    gd_plan_destroy(plan);
    multiply(96, 3);
  });
  EXPECT_EQ(calls(), (Calls{{"3,3,3,1,f32", 40004}, {"4,4,4,1,f32", 80004}, {"96,96,96,1,f32", 3}}));
  EXPECT_EQ(read("errors"), "");
}

TEST_F(Record, AKilledProcessLeavesEveryProblemAndItsCountsSoFar) {
  record("shapes.csv", [] {
    multiply(256, 200);
    multiply(5, 1);
    raise(SIGKILL);
  });
  Calls found = calls();
  EXPECT_EQ(found["5,5,5,1,f32"], 1);
  EXPECT_GT(found["256,256,256,1,f32"], 1);
}

TEST_F(Record, ForksAddTheirOwnCallsToOneFileOrToOneEach) {
  const auto program = [] {
    multiply(4, 100);
    for (int i = 0; i < 2; ++i) run_child([] { multiply(4, 7), multiply(6, 2); });
    multiply(4, 10);
  };
  record("shapes.csv", program);
  EXPECT_EQ(calls(), (Calls{{"4,4,4,1,f32", 124}, {"6,6,6,1,f32", 4}}));

  create_directory(folder_ / "each");
  const std::string parents = path("each/" + std::to_string(record("each/%p.csv", program)) + ".csv");
  std::vector<Calls> children;
  for (const auto& file : std::filesystem::directory_iterator(path("each"))) {
    if (file.path() != parents) children.push_back(calls(file.path()));
  }
  EXPECT_EQ(calls(parents), (Calls{{"4,4,4,1,f32", 110}}));
  EXPECT_EQ(children, std::vector(2, Calls{{"4,4,4,1,f32", 7}, {"6,6,6,1,f32", 2}}));
}

TEST_F(Record, ReplacesAnEarlierRecordingButNoOtherFile) {
  write("shapes.csv", "problem,calls,time_ms\n\"9,9,9,1,f32\",5,1\n");
  last_write_time(folder_ / "shapes.csv", last_write_time(folder_) - std::chrono::hours(1));
  record("shapes.csv", [] { multiply(4, 2); });
  EXPECT_EQ(calls(), (Calls{{"4,4,4,1,f32", 2}}));
  record(
      "shapes.csv", [] { multiply(4, 3); }, "+");
  EXPECT_EQ(calls(), (Calls{{"4,4,4,1,f32", 5}}));

  write("notes.txt", "precious");
  record("notes.txt", [] { multiply(4, 2), multiply(5, 2); });
  EXPECT_EQ(read("notes.txt"), "precious");
  EXPECT_EQ(read("errors"), "gemmdispatch: GEMMDISPATCH_RECORD: not recording: " + path("notes.txt") +
                                ": it holds something other than a recording\n");
}

TEST_F(Record, AddsToAFileWhoseLastLineHasNoEnd) {
  write("shapes.csv", "problem,calls,time_ms\n\"9,9,9,1,f32\",5,1");
  const auto program = [] { multiply(4, 3); };
  record("shapes.csv", program, "+");
  EXPECT_EQ(calls(), (Calls{{"4,4,4,1,f32", 3}, {"9,9,9,1,f32", 5}}));
}

TEST_F(Record, NeverWritesToAFileThatTookItsDescriptor) {
  record("shapes.csv", [&] {
    multiply(4, 2);
    const int own = fileno(std::fopen(path("own").c_str(), "w"));
    for (int descriptor = 3; descriptor < own; ++descriptor) dup2(own, descriptor);
    multiply(5, 2);
  });
  EXPECT_EQ(read("own"), "");
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "the program closed it", read("errors"));
}

}  // namespace
}  // namespace gemmdispatch
