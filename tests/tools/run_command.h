// Runs the real binaries, as a user would.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "gtest/gtest.h"

namespace gd {

struct CommandResult {
  int exit_code = -1;  // 128 plus the signal, if one ended it
  std::string out;
  std::string err;
};

// Each test has an empty folder, which is also its commands' working folder and HOME.
class CommandTest : public testing::Test {
 protected:
  CommandTest();
  ~CommandTest() override;

  // Runs a program of build/bin, with no shell and none of the caller's GEMMDISPATCH_DB or XDG_DATA_HOME.
  CommandResult run(const std::string& program, const std::vector<std::string>& arguments) const;
  CommandResult gemmdb(const std::vector<std::string>& arguments) const { return run("gemmdb", arguments); }

  // Names are relative to the test's folder, unless they are absolute.
  std::string path(const std::string& name) const { return (folder_ / name).string(); }
  std::string read(const std::string& name) const;
  void write(const std::string& name, const std::string& content) const;
  static std::string source_path(const std::string& name);

  std::map<std::string, std::string> environment_;  // added to each command's

 private:
  std::filesystem::path folder_;
};

}  // namespace gd
