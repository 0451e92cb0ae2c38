// On the CPU each entrant has a process of its own, which is stopped unless it is being timed. So no idle
// pool spins through another's round, no two libraries share a runtime, and a crash costs one figure.
#pragma once

#include <sys/types.h>

#include <array>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/problem.h"
#include "options.h"

namespace gd {

// The value of --worker that serves gemmdispatch. Any other is an index into kMethods.
inline constexpr int kOurWorker = -1;

struct Request {
  enum class Kind : uint8_t {
    kGreet,    // answers with the library's file
    kPrepare,  // checks the answer and calibrates; answers with a first time, the method and its source
    kRead,
    kRelease,  // frees the operands
  };
  Kind kind;
  Problem problem;
  double sample_ms = 0;
};

struct Reply {
  absl::StatusCode code = absl::StatusCode::kOk;
  double ms = 0;
  std::array<char, 1024> text{};  // or the error's message
  std::array<char, 32> source{};
};

class Worker {
 public:
  // `environment` is laid over this process's; an empty value removes a variable.
  Worker(const BenchOptions& options, int id, const std::map<std::string, std::string>& environment);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  // Starts the process if none is running.
  absl::StatusOr<Reply> ask(const Request& request);

 private:
  absl::Status start();
  absl::Status end();

  std::vector<std::string> arguments_;
  std::vector<std::string> environment_;
  pid_t process_ = 0;
  int socket_ = -1;
};

// A worker's whole life: answers the requests that come on standard input.
int serve(const BenchOptions& options, int id);

}  // namespace gd
