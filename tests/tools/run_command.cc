#include "tools/run_command.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <system_error>

namespace gd {

namespace fs = std::filesystem;

CommandResult CommandTest::run(const std::string& program, const std::vector<std::string>& arguments) const {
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
  const std::string out = folder_.parent_path() / "out";
  const std::string err = folder_.parent_path() / "err";
  const pid_t child = fork();
  if (child == 0) {
    dup2(creat(out.c_str(), 0600), STDOUT_FILENO);
    dup2(creat(err.c_str(), 0600), STDERR_FILENO);
    if (chdir(folder_.c_str()) == 0) execvp(argv[0], argv.data());
    _exit(127);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0)
    throw std::system_error(errno, std::generic_category(), program);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read(out), read(err)};
}

std::string CommandTest::source_path(const std::string& name) { return fs::path(GD_SOURCE_DIR) / name; }

}  // namespace gd
