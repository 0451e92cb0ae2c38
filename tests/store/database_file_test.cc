// The file as others leave it: foreign, damaged, locked, half written or old.

#include <SQLiteCpp/SQLiteCpp.h>
#include <sys/stat.h>

#include <algorithm>
#include <thread>

#include "absl/strings/match.h"
#include "store/store_test.h"

namespace gd {
namespace {

namespace fs = std::filesystem;

class DatabaseFileTest : public StoreTest {
 protected:
  SQLite::Database sqlite(const std::string& name = "gemm.db") const {
    return SQLite::Database(path(name), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE);
  }

  void store_one_run() const {
    ASSERT_TRUE(open(kWrite).value().commit_tuning({make_run("Tile", 1)}, 0, 2).ok());
  }

  void expect_refused_untouched(const std::string& name, const std::string& cause) const {
    const std::string before = read(name);
    const std::string expected = name + ": " + cause;
    for (const Database::Access access : {kRead, kRecover, kWrite}) {
      const absl::Status status = open(access, name).status();
      EXPECT_TRUE(absl::StrContains(status.message(), expected)) << status;
    }
    EXPECT_TRUE(read(name) == before) << name;
  }
};

TEST_F(DatabaseFileTest, ReadersCreateNothingAndWritersCreateTheFolder) {
  EXPECT_TRUE(absl::IsNotFound(open(kRead).status()));
  EXPECT_TRUE(absl::IsNotFound(open(kRecover, "new/gemm.db").status()));
  EXPECT_TRUE(fs::is_empty(folder_));
  EXPECT_TRUE(open(kWrite, "new/gemm.db").ok());
  EXPECT_EQ(sqlite("new/gemm.db").execAndGet("PRAGMA journal_mode").getString(), "delete");
}

TEST_F(DatabaseFileTest, AnEmptyFileIsAnEmptyDatabase) {
  write("gemm.db", "");
  EXPECT_TRUE(open(kRecover).value().winners().value().empty());
  EXPECT_EQ(read("gemm.db"), "");
  store_one_run();
  EXPECT_EQ(all_runs(open(kRead).value()).size(), 1);
}

TEST_F(DatabaseFileTest, RefusesOtherFilesUntouched) {
  write("byte", "x");
  write("notes", std::string(5000, 'n'));
  sqlite("other.db").exec("PRAGMA user_version = 1; CREATE TABLE winners (name)");
  // A write-ahead log that any query would fold into its database.
  SQLite::Database live = sqlite("live.db");
  live.exec("PRAGMA journal_mode = wal; CREATE TABLE t (x)");
  write("wal.db", read("live.db"));
  write("wal.db-wal", read("live.db-wal"));
  for (const char* name : {"byte", "notes", "other.db", "wal.db"})
    expect_refused_untouched(name, "not a gemmdispatch database");
  EXPECT_TRUE(fs::exists(path("wal.db-wal")));
}

TEST_F(DatabaseFileTest, RefusesNewerAndTruncatedFilesUntouched) {
  store_one_run();
  write("cut.db", read("gemm.db").substr(0, 5000));
  expect_refused_untouched("cut.db", "damaged");
  sqlite().exec("PRAGMA user_version = 2");
  expect_refused_untouched("gemm.db", "written by a newer gemmdispatch");
}

TEST_F(DatabaseFileTest, OpensRegularFilesOnly) {
  ASSERT_EQ(mkfifo(path("pipe").c_str(), 0600), 0);
  for (const char* name : {"pipe", "."}) {
    EXPECT_TRUE(absl::StrContains(open(kRead, name).status().message(), "not a regular file")) << name;
  }
}

TEST_F(DatabaseFileTest, TriggersAndViewsDoNotRun) {
  store_one_run();
  sqlite().exec("CREATE TRIGGER wipe AFTER INSERT ON measurements BEGIN DELETE FROM measurements; END");
  store_one_run();
  EXPECT_EQ(all_runs(open(kRead).value()).size(), 2);

  sqlite().exec("ALTER TABLE winners RENAME TO kept; CREATE VIEW winners AS SELECT * FROM kept");
  EXPECT_TRUE(absl::IsDataLoss(open(kRead).value().winners().status()));
}

TEST_F(DatabaseFileTest, ChecksAndGeneratedColumnsDoNotRun) {
  store_one_run();
  sqlite().exec("ALTER TABLE measurements ADD COLUMN note CHECK (id < 2)");
  store_one_run();
  EXPECT_EQ(all_runs(open(kRead).value()).size(), 2);

  sqlite().exec(
      "ALTER TABLE winners RENAME config TO kept; ALTER TABLE winners ADD config AS (hex(zeroblob(9)))");
  expect_refused_untouched("gemm.db", "a table has been given a generated column");
}

TEST_F(DatabaseFileTest, AWriterFollowsAFileThatIsReplacedOrDeleted) {
  Database database = open(kWrite).value();
  const auto commit = [&](double ms) {
    return database.commit(batch_of({make_run("A", ms, "arm")})).status();
  };
  EXPECT_EQ(commit(1), absl::OkStatus());
  const auto replace = [&](const std::string& content) {
    write("copy.db", content);
    fs::rename(path("copy.db"), path("gemm.db"));
  };
  replace(read("gemm.db"));
  EXPECT_EQ(commit(2), absl::OkStatus());
  EXPECT_EQ(all_runs(open(kRead).value()).size(), 2);

  replace("notes");
  EXPECT_TRUE(absl::StrContains(commit(3).message(), "not a gemmdispatch database"));
  EXPECT_EQ(read("gemm.db"), "notes");
  fs::remove(path("gemm.db"));
  EXPECT_EQ(commit(4), absl::OkStatus());
  EXPECT_EQ(all_runs(open(kRead).value()).size(), 1);
}

TEST_F(DatabaseFileTest, RowsThatCannotBeParsedAreCountedAndPassedOver) {
  store_one_run();
  store_one_run();
  sqlite().exec("UPDATE measurements SET problem = problem || ',word_of_a_later_release' WHERE id = 1");
  int visited = 0;
  EXPECT_EQ(open(kRead).value().for_each_measurement({kGpu}, [&](const Measurement&) { ++visited; }).value(),
            1);
  EXPECT_EQ(visited, 1);
}

TEST_F(DatabaseFileTest, ALockedFileIsUnavailableAndACommitLandsWholeOrNotAtAll) {
  store_one_run();
  Database database = open(kWrite).value();
  SQLite::Database other = sqlite();
  other.exec("BEGIN EXCLUSIVE");
  EXPECT_TRUE(absl::IsUnavailable(open(kRead).status()));

  // A reader lets the rows be written, and then stops the commit.
  other.exec("COMMIT; BEGIN; SELECT * FROM devices");
  const MeasurementBatch batch = batch_of({make_run("A", 1, "arm"), make_run("B", 2, "arm")});
  EXPECT_TRUE(absl::IsUnavailable(database.commit(batch).status()));
  other.exec("COMMIT");
  EXPECT_EQ(all_runs(database).size(), 1);
  EXPECT_EQ(database.commit(batch).value().added, 2);
}

TEST_F(DatabaseFileTest, AHotJournalIsLeftToWhoeverMayRecover) {
  store_one_run();
  // What a writer leaves if it is killed half way through its commit.
  SQLite::Database writer = sqlite();
  writer.exec(
      "PRAGMA cache_size = 1; BEGIN; DELETE FROM winners; CREATE TABLE filler AS SELECT zeroblob(1000000)");
  write("killed.db", read("gemm.db"));
  write("killed.db-journal", read("gemm.db-journal"));

  EXPECT_TRUE(absl::IsUnavailable(open(kRead, "killed.db").status()));
  EXPECT_TRUE(fs::exists(path("killed.db-journal")));
  EXPECT_EQ(open(kRecover, "killed.db").value().winners().value().at(0).winners.size(), 1);
  EXPECT_TRUE(open(kRead, "killed.db").ok());
}

TEST_F(DatabaseFileTest, WritersThatStartTogetherLoseNoRow) {
  constexpr int kWriters = 8;
  std::vector<std::thread> writers(kWriters);
  for (int i = 0; i < kWriters; ++i) {
    writers[i] = std::thread([this, i] {
      absl::StatusOr<Database> database = Database::open(path("new/gemm.db"), kWrite);
      ASSERT_EQ(database.status(), absl::OkStatus());
      EXPECT_EQ(database->commit(batch_of({make_run("Tile", 1 + i, "arm")})).status(), absl::OkStatus());
    });
  }
  for (std::thread& writer : writers) writer.join();
  const Database database = open(kRead, "new/gemm.db").value();
  EXPECT_EQ(all_runs(database).size(), kWriters);
  EXPECT_EQ(database.winners().value().at(0).winners.at(0).time_ms, 1);
}

TEST_F(DatabaseFileTest, ReadsAndExtendsFormatVersion1) {
  write("gemm.db", read(GD_TEST_DATA "/format-1.db"));
  Database database = open(kWrite).value();
  const std::vector<DeviceWinners> devices = database.winners().value();
  ASSERT_EQ(devices.size(), 2);
  EXPECT_TRUE(devices[0].device == kGpu);
  EXPECT_TRUE(devices[0].winners == (std::vector<Winner>{{"64,64,64,1,f16", 0, kOwnTuner, "Tile m=64", "1",
                                                          0.5, 0.75, true, 1798761600000}}));
  EXPECT_EQ(devices[1].winners.at(0).config, "Native k0=4 m0=4 n0=16");

  std::vector<Measurement> runs = all_runs(database);
  EXPECT_EQ(std::ranges::find(runs, true, &Measurement::chosen)->launches.at(0).registers, 96);
  runs.push_back(all_runs(database, devices[1].device).at(0));
  runs.push_back(make_run("New", 1, "arm"));
  // The fingerprints of old runs must stay as they were.
  const CommitCounts counts = database.commit(batch_of(runs)).value();
  EXPECT_EQ(counts.known, 3);
  EXPECT_EQ(counts.added, 1);
}

}  // namespace
}  // namespace gd
