#include "tune/supervisor.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <optional>
#include <thread>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "tune/timing.h"

namespace gd {
namespace {

constexpr int kTickMs = 20;

template <size_t kSize>
void put(char (&to)[kSize], std::string_view text) {
  to[text.copy(to, kSize - 1)] = '\0';
}

// The signals by which a user ends a program.
bool is_request(int signal) {
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGPIPE;
}

std::vector<std::string> read_lines(std::FILE* file) {
  std::string text(lseek(fileno(file), 0, SEEK_END), '\0');
  text.resize(std::max<ssize_t>(pread(fileno(file), text.data(), text.size(), 0), 0));
  return absl::StrSplit(text, '\n', absl::SkipEmpty());
}

}  // namespace

// The parent reads the texts only once the child is dead.
struct Supervisor::Shared {
  std::atomic<uint64_t> tasks_begun;
  std::atomic<double> limit_ms;  // 0 between tasks
  char task[2048];
  char reason[512];

  // Waits for the child. Unless a task killed it, this process ends as it did.
  Casualty outlive(pid_t child) {
    int status = 0;
    uint64_t watched = 0;
    double task_ms = 0;  // counted in ticks, so that a suspended campaign is not taken for a hung one
    bool hung = false;
    while (waitpid(child, &status, WNOHANG) == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(kTickMs));
      task_ms = std::exchange(watched, tasks_begun.load()) == watched ? task_ms + kTickMs : 0;
      if (const double limit = limit_ms; limit > 0 && task_ms > limit) hung = kill(child, SIGKILL) == 0;
    }
    const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (!hung && (limit_ms == 0 || is_request(signal))) {
      if (signal != 0) raise(signal);
      _exit(signal != 0 ? 128 + signal : WEXITSTATUS(status));
    }
    return {task,
            hung                ? absl::StrFormat("hung: no answer in %.3g s", limit_ms / 1000)
            : reason[0] != '\0' ? absl::StrFormat("crashed the device: %s", reason)
            : signal != 0       ? absl::StrFormat("crashed: %s", strsignal(signal))
                                : absl::StrFormat("crashed: the driver exited with %d", WEXITSTATUS(status)),
            task_ms};
  }
};

absl::StatusOr<Supervisor> Supervisor::start() {
  Supervisor self;
  void* const memory =
      mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return absl::ErrnoToStatus(errno, "sharing memory with a worker");
  self.notebook_ = std::tmpfile();
  if (self.notebook_ == nullptr) return absl::ErrnoToStatus(errno, "making a temporary file");
  std::signal(SIGCHLD, SIG_DFL);  // if it were ignored, a child's fate would be lost
  for (const pid_t parent = getpid();;) {
    self.shared_ = new (memory) Shared{};
    self.notes_ = read_lines(self.notebook_);
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child < 0) return absl::ErrnoToStatus(errno, "starting a worker");
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      if (getppid() != parent) _exit(1);
      return self;
    }
    self.casualties_.push_back(self.shared_->outlive(child));
  }
}

void Supervisor::keep(const std::string& note) {
  notes_.push_back(note);
  if (notebook_ != nullptr) dprintf(fileno(notebook_), "%s\n", note.c_str());
}

void Supervisor::begin(std::string_view task, double limit_ms) const {
  if (shared_ == nullptr) return;
  put(shared_->task, task);
  ++shared_->tasks_begun;
  shared_->limit_ms = limit_ms;
}

void Supervisor::rest() const {
  if (shared_ != nullptr) shared_->limit_ms = 0;
}

void Supervisor::abandon(std::string_view reason) const {
  if (shared_ == nullptr) return;
  put(shared_->reason, reason);
  _exit(1);
}

}  // namespace gd
