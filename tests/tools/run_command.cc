#include "tools/run_command.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <system_error>

namespace gd {

namespace fs = std::filesystem;

RunningCommand CommandTest::start(const std::string& program,
                                  const std::vector<std::string>& arguments) const {
  std::vector<std::string> words = {
      "env", "-u", "GEMMDISPATCH_DB", "-u", "XDG_DATA_HOME", "HOME=" + folder_.string()};
  // An OpenCL driver makes a cache as soon as it is asked for its devices.
  words.push_back("XDG_CACHE_HOME=" + (folder_.parent_path() / "cache").string());
  for (const auto& [name, value] : environment_) words.emplace_back(name).append("=").append(value);
  words.push_back(fs::path(GD_BINARY_DIR) / program);
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();

  // Beside the folder, so that a test can check that a command left it empty.
  static int started = 0;
  const std::string stem = folder_.parent_path() / std::to_string(++started);
  RunningCommand command{.out = stem + ".out", .err = stem + ".err"};
  write(command.out, "");
  write(command.err, "");
  command.process = fork();
  if (command.process < 0) throw std::system_error(errno, std::generic_category(), program);
  if (command.process > 0) return command;

  dup2(creat(command.out.c_str(), 0600), STDOUT_FILENO);
  dup2(creat(command.err.c_str(), 0600), STDERR_FILENO);
  const rlimit limit{static_cast<rlim_t>(memory_limit_), static_cast<rlim_t>(memory_limit_)};
  if (memory_limit_ > 0) setrlimit(RLIMIT_AS, &limit);
  if (chdir(folder_.c_str()) == 0) execvp(argv[0], argv.data());
  _exit(127);
}

CommandResult CommandTest::finish(const RunningCommand& command) const {
  int status = 0;
  if (waitpid(command.process, &status, 0) < 0) throw std::system_error(errno, std::generic_category());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read(command.out),
          read(command.err)};
}

std::string CommandTest::source_path(const std::string& name) { return fs::path(GD_SOURCE_DIR) / name; }

}  // namespace gd
