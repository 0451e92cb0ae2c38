// Who races on a device, and how each is timed.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "options.h"

namespace gd {

struct Entrant {
  std::string name;
  std::string method;   // how it was called; for gemmdispatch, the config
  absl::Status status;  // why it did not race: Unimplemented if it has no routine, DataLoss if it was wrong
  Stopwatch stopwatch;
  Stopwatch host_stopwatch;  // on a GPU: the time that a call takes to return

  double ms = 0;  // the medians, once it has raced
  double host_ms = 0;
};

struct Lineup {
  Entrant ours;
  std::string source;             // of our config
  std::vector<Entrant> peers;     // the same ones for every problem
  std::vector<Entrant> ceilings;  // what the problem would take at each limit of the machine

  std::vector<Entrant*> all() {
    std::vector<Entrant*> entrants = {&ours};
    for (Entrant& peer : peers) entrants.push_back(&peer);
    for (Entrant& ceiling : ceilings) entrants.push_back(&ceiling);
    return entrants;
  }
};

class Arena {
 public:
  virtual ~Arena() = default;
  // Checks every entrant's answer. The stopwatches last until the next call. An error is gemmdispatch's own.
  virtual absl::StatusOr<Lineup> line_up(const Problem& problem) = 0;
  // Lines about the peers that were found.
  virtual std::vector<std::string> notes() const = 0;
};

// The engine and the options must outlive the arena.
absl::StatusOr<std::unique_ptr<Arena>> make_cpu_arena(const Engine& engine, const BenchOptions& options);
absl::StatusOr<std::unique_ptr<Arena>> make_device_arena(const Engine& engine, int index,
                                                         const BenchOptions& options);

}  // namespace gd
