// Whatever has become of the default database, a call gives the right answer.
#include <SQLiteCpp/Database.h>
#include <sys/stat.h>

#include <cerrno>
#include <ctime>

#include "reliability/process.h"
#include "support/cases.h"
#include "support/scale.h"

static thread_local const std::function<void()>* on_sleep = nullptr;

// Takes the C library's place, so that a test can see a wait without reading a clock.
extern "C" [[gnu::visibility("default")]] int nanosleep(const timespec* length, timespec* left) {
  if (on_sleep != nullptr) (*on_sleep)();
  errno = clock_nanosleep(CLOCK_MONOTONIC, 0, length, left);
  return errno == 0 ? 0 : -1;
}

namespace gd::testing {
namespace {

namespace fs = std::filesystem;

class DefaultDatabase : public ProcessTest {
 protected:
  // A first call is right, and takes its config from there.
  static ::testing::AssertionResult serves(const std::string& source) {
    return in_a_child([&] {
      alarm(30);
      Ones product;
      EXPECT_TRUE(product.multiplies()) << gd_last_error();
      // Without the stored row, a shipped table may still predict.
      EXPECT_EQ(product.source() == "measured" ? "measured" : "elsewhere", source) << product.source();
    });
  }

  SQLite::Database sqlite() const {
    return SQLite::Database(database_, SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE);
  }

  const std::string sound_ = read(database_);
};

TEST_F(DefaultDatabase, MayBeAnyOtherFile) {
  EXPECT_TRUE(serves("measured"));
  Dice dice(seed());
  std::string noise(sound_.size(), ' ');
  for (char& byte : noise) byte = static_cast<char>(dice.bits());
  for (const std::string& content : {std::string(), sound_.substr(0, 50), sound_.substr(0, sound_.size() / 2),
                                     noise, sound_.substr(0, 100) + noise}) {
    write(database_, content);
    EXPECT_TRUE(serves("elsewhere")) << content.size();
    EXPECT_TRUE(read(database_) == content);
  }
  fs::remove(database_);
  sqlite().exec("CREATE TABLE winners (name)");
  EXPECT_TRUE(serves("elsewhere"));
  for (const auto make : {mkfifo, mkdir}) {
    fs::remove(database_);
    ASSERT_EQ(make(database_.c_str(), 0700), 0);
    EXPECT_TRUE(serves("elsewhere"));
  }
}

TEST_F(DefaultDatabase, MayHaveAnyOfItsBytesChanged) {
  std::vector<size_t> used;
  for (size_t i = 0; i < sound_.size(); ++i) {
    // The schema's text would take most of the changes, and any in it have the same effect.
    if (sound_[i] != 0 && (i < 200 || i >= 4096 || i % 16 == 0)) used.push_back(i);
  }
  Dice dice(seed());
  Ones tuned, neighbour(kTunedSize - 1);
  for (int64_t round = 0; round < scaled(400); ++round) {
    std::string content = sound_;
    for (int64_t changes = dice.between(1, 4); changes > 0; --changes) {
      content[used[dice.bits() % used.size()]] =
          static_cast<char>(dice.one_in(2) ? dice.bits() : dice.between('0', '9'));
    }
    write(database_, content);
    const gd_context_options options{.size = sizeof options, .threads = 1};
    gd_context* context = nullptr;
    ASSERT_EQ(gd_context_create(&options, &context), GD_OK) << round << ": " << gd_last_error();
    EXPECT_TRUE(tuned.multiplies(context) && neighbour.multiplies(context))
        << round << ": " << gd_last_error();
    gd_context_destroy(context);
  }
}

TEST_F(DefaultDatabase, MayBeLocked) {
  SQLite::Database writer = sqlite();
  writer.exec("BEGIN IMMEDIATE; DELETE FROM winners");
  EXPECT_TRUE(serves("measured"));
  writer.exec("ROLLBACK; BEGIN EXCLUSIVE");
  EXPECT_TRUE(serves("elsewhere"));
}

TEST_F(DefaultDatabase, IsWaitedForByAReloadAndNeverByACall) {
  EXPECT_TRUE(in_a_child([&] {
    SQLite::Database writer = sqlite();
    writer.exec("BEGIN EXCLUSIVE");
    int sleeps = 0;
    const std::function<void()> unlock = [&] {
      if (++sleeps == 1) writer.exec("ROLLBACK");
    };
    on_sleep = &unlock;
    EXPECT_TRUE(Ones(8).multiplies());
    EXPECT_EQ(sleeps, 0);
    EXPECT_EQ(gd_context_reload(nullptr), GD_OK);
    EXPECT_EQ(sleeps, 1);
    on_sleep = nullptr;
    EXPECT_EQ(Ones().source(), "measured");
  }));
}

TEST_F(DefaultDatabase, MayHaveAHotJournal) {
  EXPECT_TRUE(in_a_child([&] {
    SQLite::Database writer = sqlite();
    writer.exec(
        "PRAGMA cache_size = 1; BEGIN; DELETE FROM winners; CREATE TABLE filler AS SELECT zeroblob(1000000)");
    _exit(0);
  }));
  EXPECT_TRUE(serves("elsewhere"));
  EXPECT_TRUE(Database::open(database_, Database::Access::kRecover).ok());
  EXPECT_TRUE(serves("measured"));
}

TEST_F(DefaultDatabase, MayBeReplacedOrCutWhileInUse) {
  EXPECT_TRUE(in_a_child([&] {
    Ones product;
    EXPECT_EQ(product.source(), "measured");
    fs::resize_file(database_, 10);
    EXPECT_TRUE(product.multiplies());
    EXPECT_EQ(gd_context_reload(nullptr), GD_OK);
    EXPECT_EQ(product.source(), "measured");

    ASSERT_TRUE(Database::open(path("new.db"), Database::Access::kWrite).ok());
    fs::rename(path("new.db"), database_);
    EXPECT_EQ(gd_context_reload(nullptr), GD_OK);
    EXPECT_NE(product.source(), "measured");
    EXPECT_TRUE(product.multiplies());
  }));
}

TEST_F(DefaultDatabase, MayHaveNoHome) {
  EXPECT_TRUE(in_a_child([] {
    unsetenv("XDG_DATA_HOME");
    unsetenv("HOME");
    EXPECT_TRUE(serves("elsewhere"));
  }));
}

TEST_F(DefaultDatabase, MayBeReadOnlyInAReadOnlyFolder) {
  const fs::path folder = fs::path(database_).parent_path();
  for (const fs::path& each : {folder_.parent_path(), folder_}) chmod(each.c_str(), 0755);
  chmod(folder.c_str(), 0555);
  chmod(database_.c_str(), 0444);
  EXPECT_TRUE(in_a_child([&] {
    constexpr uid_t kNobody = 65534;  // since permissions do not bind root
    ASSERT_TRUE(geteuid() != 0 || setuid(kNobody) == 0);
    EXPECT_TRUE(serves("measured"));
    EXPECT_EQ(Database::open(database_, Database::Access::kRecover)->winners()->size(), 1);
    EXPECT_EQ(Database::open(database_, Database::Access::kWrite).status().message(),
              database_ + ": Permission denied");
  }));
  chmod(folder.c_str(), 0755);
}

}  // namespace
}  // namespace gd::testing
