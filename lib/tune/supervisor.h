// Lets a campaign outlive a kernel that crashes or hangs its driver, by running it in a child process.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace gd {

// A default one supervises nothing, and only holds its notes.
class Supervisor {
 public:
  struct Casualty {
    std::string task;
    std::string reason;
    double lost_ms = 0;
  };

  // Returns in a child process, and again in a new one whenever the last died or overran during a task.
  // The parent never returns: it exits as the last child did. No driver or thread may have started yet.
  static absl::StatusOr<Supervisor> start();

  // The tasks that ended earlier children.
  const std::vector<Casualty>& casualties() const { return casualties_; }

  // Lines of text that every later child is given too.
  const std::vector<std::string>& notes() const { return notes_; }
  void keep(const std::string& note);

  // A task lasts until the next, or until `rest`. These make no system call, so they disturb no timing.
  void begin(std::string_view task, double limit_ms) const;
  void rest() const;
  // Ends this child, and blames the task in hand: for a device that has stopped answering.
  void abandon(std::string_view reason) const;

 private:
  struct Shared;

  Shared* shared_ = nullptr;
  std::FILE* notebook_ = nullptr;
  std::vector<Casualty> casualties_;
  std::vector<std::string> notes_;
};

}  // namespace gd
