// Runs the real binaries, as a user would.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/scratch.h"

namespace gd {

struct CommandResult {
  int exit_code = -1;  // 128 plus the signal, if one ended it
  std::string out;
  std::string err;
};

struct RunningCommand {
  int process = 0;
  std::string out, err;  // the paths of the files that it writes them to
};

// The test's folder is its commands' working folder and HOME.
class CommandTest : public ScratchTest {
 protected:
  // Runs a program of build/bin, with no shell and none of the caller's GEMMDISPATCH_DB or XDG_DATA_HOME.
  CommandResult run(const std::string& program, const std::vector<std::string>& arguments) const {
    return finish(start(program, arguments));
  }
  RunningCommand start(const std::string& program, const std::vector<std::string>& arguments) const;
  CommandResult finish(const RunningCommand& command) const;
  CommandResult gemmdb(const std::vector<std::string>& arguments) const { return run("gemmdb", arguments); }

  static std::string source_path(const std::string& name);

  std::map<std::string, std::string> environment_;  // added to each command's
  int64_t memory_limit_ = 0;                        // in bytes of each command's address space; 0 for none
};

}  // namespace gd
