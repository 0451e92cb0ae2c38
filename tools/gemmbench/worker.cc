#include "worker.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "core/status.h"

namespace gd {
namespace {

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (size_t i = 0; i < strings.size(); ++i) pointers[i] = strings[i].data();
  return pointers;
}

}  // namespace

Worker::Worker(const BenchOptions& options, int id, const std::map<std::string, std::string>& environment)
    : arguments_(options.command_line) {
  arguments_.insert(arguments_.begin() + 1, absl::StrCat("--worker=", id));
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!environment.contains({*entry, std::strcspn(*entry, "=")})) environment_.emplace_back(*entry);
  }
  for (const auto& [name, value] : environment) {
    if (!value.empty()) environment_.push_back(absl::StrCat(name, "=", value));
  }
}

Worker::~Worker() {
  if (process_ != 0) end().IgnoreError();
}

absl::Status Worker::start() {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets.data()) != 0) {
    return absl::ErrnoToStatus(errno, "socketpair");
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, sockets[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);  // libraries print complaints
  const int error = posix_spawn(&process_, "/proc/self/exe", &actions, nullptr,
                                null_terminated(arguments_).data(), null_terminated(environment_).data());
  posix_spawn_file_actions_destroy(&actions);
  close(sockets[1]);
  socket_ = sockets[0];
  if (error == 0) return absl::OkStatus();
  close(socket_);
  process_ = 0;
  return absl::ErrnoToStatus(error, "cannot start a worker process");
}

absl::Status Worker::end() {
  int how = 0;
  kill(process_, SIGKILL);
  waitpid(std::exchange(process_, 0), &how, 0);
  close(socket_);
  return absl::AbortedError(WIFSIGNALED(how) ? absl::StrCat("it crashed: ", strsignal(WTERMSIG(how)))
                                             : absl::StrCat("it exited with ", WEXITSTATUS(how)));
}

absl::StatusOr<Reply> Worker::ask(const Request& request) {
  if (process_ == 0) GD_RETURN_IF_ERROR(start());
  kill(process_, SIGCONT);
  Reply reply;
  if (send(socket_, &request, sizeof(request), MSG_NOSIGNAL) != sizeof(request) ||
      recv(socket_, &reply, sizeof(reply), 0) != sizeof(reply)) {
    return end();
  }
  kill(process_, SIGSTOP);
  siginfo_t stopped;
  waitid(P_PID, process_, &stopped, WSTOPPED | WEXITED | WNOWAIT);
  if (reply.code != absl::StatusCode::kOk) return absl::Status(reply.code, reply.text.data());
  return reply;
}

}  // namespace gd
