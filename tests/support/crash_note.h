#pragma once

#include <unistd.h>

#include <csignal>
#include <string_view>

namespace gd::testing {

// While it lives, a segmentation fault first prints the note, and then takes its usual course.
class CrashNote {
 public:
  explicit CrashNote(std::string_view note) {
    note_ = note;
    struct sigaction action {};
    action.sa_handler = [](int) {
      [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, note_.data(), note_.size());
      sigaction(SIGSEGV, &previous_, nullptr);
    };
    sigaction(SIGSEGV, &action, &previous_);
  }
  CrashNote(const CrashNote&) = delete;
  CrashNote& operator=(const CrashNote&) = delete;
  ~CrashNote() { sigaction(SIGSEGV, &previous_, nullptr); }

 private:
  static inline std::string_view note_;
  static inline struct sigaction previous_;
};

}  // namespace gd::testing
