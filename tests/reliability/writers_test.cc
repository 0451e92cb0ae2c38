// gemmdb beside other writers, killed, and on a full disk.
#include <SQLiteCpp/SQLiteCpp.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <iostream>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "store/database.h"
#include "support/cases.h"
#include "support/scale.h"
#include "tools/run_command.h"

namespace gd::testing {
namespace {

using ::testing::IsSubstring;
using Words = std::vector<std::string>;

constexpr int kRuns = 300;
constexpr int kKilled = 128 + SIGKILL;

class Writers : public CommandTest {
 protected:
  Writers() {
    environment_["GEMMDISPATCH_DB"] = "gemm.db";
    std::string table = "nc,kc,mc,mr,nr,mv,nu,time\n";
    for (int i = 1; i <= kRuns; ++i) absl::StrAppend(&table, i, ",1,1,1,1,1,1,", i, "\n");
    write("runs.csv", table);
  }

  // Each command stores a problem of its own, whose M is the number.
  static std::string problem(int64_t number) { return absl::StrCat(number, ",8,8,1,f32"); }
  static Words import(int64_t number) {
    return {"import", "runs.csv", "--device", "Box", "--problem", problem(number)};
  }
  static Words tune(int64_t number) { return {"tune", problem(number), "--budget", "10ms"}; }
  Words merge(int64_t number) const {
    std::filesystem::remove(path("other.db"));
    Words filling = import(number);
    filling.insert(filling.end(), {"--db", "other.db"});
    EXPECT_EQ(gemmdb(filling).exit_code, 0);
    return {"merge", "other.db"};
  }
  Words any_command(int64_t number) const {
    return number % 3 == 0 ? import(number) : number % 3 == 1 ? tune(number) : merge(number);
  }

  CommandResult with_fault(const char* fault, int64_t step, const Words& command) {
    environment_.insert({{"LD_PRELOAD", GD_FAULTY_DISK}, {fault, std::to_string(step)}});
    CommandResult result = gemmdb(command);
    for (const char* name : {"LD_PRELOAD", fault}) environment_.erase(name);
    return result;
  }

  // The file must be sound and hold every row that it ever held. Gives the number of that problem's runs.
  int check_and_count(int64_t number) {
    if (!std::filesystem::exists(path("gemm.db"))) return 0;
    EXPECT_EQ(Database::open(path("gemm.db"), Database::Access::kRecover).status(), absl::OkStatus());
    SQLite::Database file(path("gemm.db"));
    EXPECT_EQ(file.execAndGet("PRAGMA integrity_check").getString(), "ok");
    std::set<int64_t> rows;
    if (file.tableExists("measurements")) {
      for (SQLite::Statement select(file, "SELECT fingerprint + problem FROM measurements");
           select.executeStep();)
        rows.insert(select.getColumn(0).getInt64());
      EXPECT_FALSE(SQLite::Statement(file, "PRAGMA foreign_key_check").executeStep());
      EXPECT_FALSE(
          SQLite::Statement(
              file, "SELECT device, problem FROM measurements EXCEPT SELECT device, problem FROM winners")
              .executeStep());
    }
    EXPECT_TRUE(std::ranges::includes(rows, committed_));
    committed_ = std::move(rows);
    if (committed_.empty()) return 0;
    return file.execAndGet("SELECT count(*) FROM measurements WHERE problem = '" + problem(number) + "'")
        .getInt();
  }

  std::set<int64_t> committed_;
};

TEST_F(Writers, EightProcessesLoseNoRowOfANewFile) {
  std::vector<RunningCommand> writers;
  for (int i = 1; i <= 8; ++i) writers.push_back(start("gemmdb", i % 4 == 0 ? tune(i) : import(i)));
  for (const RunningCommand& writer : writers) {
    const CommandResult result = finish(writer);
    EXPECT_EQ(result.exit_code, 0) << result.err;
  }
  for (int i = 1; i <= 8; ++i) EXPECT_GE(check_and_count(i), i % 4 == 0 ? 1 : kRuns) << i;
}

TEST_F(Writers, AKillLosesNothingThatWasCommitted) {
  Dice dice(seed());
  int64_t kills = 0, in_commits = 0, number = 0;
  while (kills < scaled(50) && !HasFailure()) {
    // So that some kills meet a file's creation.
    if (++number % 20 == 0 && std::filesystem::remove(path("gemm.db"))) committed_.clear();
    const Words command = any_command(number);
    SCOPED_TRACE(absl::StrCat(command[0], " ", number));
    CommandResult result;
    if (dice.one_in(4)) {
      const RunningCommand running = start("gemmdb", command);
      std::this_thread::sleep_for(std::chrono::microseconds(dice.between(0, 30'000)));
      kill(running.process, SIGKILL);
      result = finish(running);
    } else {
      result = with_fault("KILL_AT", dice.between(1, 70), command);
    }
    ASSERT_TRUE(result.exit_code == 0 || result.exit_code == kKilled) << result.err;
    kills += result.exit_code == kKilled;
    in_commits += std::filesystem::exists(path("gemm.db-journal"));

    const int runs = check_and_count(number);
    EXPECT_TRUE(runs > 0 || result.exit_code == kKilled);
    EXPECT_TRUE(runs == 0 || runs == kRuns || command[0] == "tune") << runs;
    if (number % 4 != 0) continue;
    EXPECT_EQ(gemmdb(command).exit_code, 0) << "the same command completes the work";
    EXPECT_GT(check_and_count(number), 0);
  }
  std::cout << kills << " kills, " << in_commits << " of them during a commit\n";
  EXPECT_GE(in_commits, kills / 4);
}

TEST_F(Writers, AFullDiskIsNamedAndLosesNothingThatWasCommitted) {
  Dice dice(seed());
  int failures = 0;
  for (int number = 1; number <= 12; ++number) {
    const CommandResult result =
        with_fault("FULL_AT", number == 1 ? 0 : dice.between(0, 40), any_command(number));
    EXPECT_EQ(check_and_count(number) > 0, result.exit_code == 0) << number;
    if (result.exit_code == 0) continue;
    ++failures;
    EXPECT_EQ(result.exit_code, 1);
    EXPECT_PRED_FORMAT2(IsSubstring, "gemm.db: the disk is full", result.err);
    EXPECT_EQ(gemmdb(import(100 + number)).exit_code, 0);
  }
  EXPECT_GE(failures, 3);
}

TEST_F(Writers, AWaitForALockIsAnnouncedWhileItLasts) {
  ASSERT_EQ(gemmdb(import(1)).exit_code, 0);
  SQLite::Database other(path("gemm.db"), SQLite::OPEN_READWRITE);
  other.exec("BEGIN EXCLUSIVE");
  const RunningCommand waiting = start("gemmdb", import(2));
  for (int tries = 0; tries < 3000 && read(waiting.err).empty(); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_PRED_FORMAT2(IsSubstring, "gemm.db is locked by another process", read(waiting.err));
  other.exec("COMMIT");
  EXPECT_EQ(finish(waiting).exit_code, 0);
  EXPECT_EQ(check_and_count(2), kRuns);
}

TEST_F(Writers, NameTheFileAndTheCause) {
  ASSERT_EQ(gemmdb(import(1)).exit_code, 0);
  const std::string sound = read("gemm.db");
  const std::pair<std::string, const char*> files[] = {
      {sound.substr(0, sound.size() / 2), "gemm.db: damaged"},
      {"M,N,K\n", "gemm.db: not a gemmdispatch database"}};
  for (const auto& [content, cause] : files) {
    write("gemm.db", content);
    for (const Words& command : {import(2), tune(2), merge(2), Words{"summary"}})
      EXPECT_PRED_FORMAT2(IsSubstring, cause, gemmdb(command).err);
    EXPECT_TRUE(read("gemm.db") == content);
  }
  environment_ = {{"HOME", ""}};
  EXPECT_PRED_FORMAT2(IsSubstring, "HOME is not set", gemmdb(import(2)).err);
}

}  // namespace
}  // namespace gd::testing
