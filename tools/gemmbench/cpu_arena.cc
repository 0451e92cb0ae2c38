#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <list>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "arena.h"
#include "ceilings.h"
#include "core/status.h"
#include "peers/peer.h"
#include "tune/timing.h"
#include "tune/trial.h"
#include "worker.h"

namespace gd {
namespace {

// No library loses by using its threads on a product that takes this long.
constexpr double kThreadsPayMs = 20;

Stopwatch stopwatch_of(Worker& worker) {
  return [&worker]() -> absl::StatusOr<double> {
    GD_ASSIGN_OR_RETURN(const Reply reply, worker.ask({Request::Kind::kRead}));
    return reply.ms;
  };
}

std::map<std::string, std::string> environment_for(const Method& method, const std::string& folder,
                                                   const Engine& engine) {
  // A peer may need the newer C++ runtime that was installed with it, which only a new process can load.
  std::string path = std::filesystem::path(folder) / absl::AsciiStrToLower(method.peer) / "lib";
  if (const char* inherited = std::getenv("LD_LIBRARY_PATH")) absl::StrAppend(&path, ":", inherited);
  std::map<std::string, std::string> environment = {{"LD_LIBRARY_PATH", path},
                                                    {"BLIS_ARCH_TYPE", method.blis_kernels},
                                                    {"MKL_DYNAMIC", "false"},
                                                    {"OPENBLAS_CORETYPE", ""},
                                                    {"OPENBLAS_L2_SIZE", ""}};
  for (const char* prefix : {"OMP", "OPENBLAS", "MKL", "BLIS"}) {
    environment[absl::StrCat(prefix, "_NUM_THREADS")] =
        std::to_string(method.threaded ? engine.threads() : 1);
  }
  // When we are held to AVX2, so are they.
  if (std::getenv("GEMMDISPATCH_ISA") != nullptr && engine.device().family == "avx2") {
    environment["OPENBLAS_CORETYPE"] = "Haswell";
    environment["MKL_ENABLE_INSTRUCTIONS"] = environment["ONEDNN_MAX_CPU_ISA"] = "AVX2";
    environment["LIBXSMM_TARGET"] = "hsw";
    if (*method.blis_kernels == 0) environment["BLIS_ARCH_TYPE"] = "haswell";
  }
  return environment;
}

struct Peer {
  std::string name;
  std::deque<Worker> workers;  // one for each method
  std::vector<bool> threaded;
};

class CpuArena : public Arena {
 public:
  CpuArena(const Engine& engine, const BenchOptions& options)
      : engine_(engine), options_(options), ours_(options, kOurWorker, {}) {}

  absl::Status open() {
    for (const std::string& name : options_.peers) {
      const auto is_named = [&](const Method& method) { return absl::EqualsIgnoreCase(method.peer, name); };
      if (name != "none" && std::ranges::none_of(kMethods, is_named)) {
        return absl::InvalidArgumentError(absl::StrCat("there is no peer \"", name, "\""));
      }
    }
    GD_RETURN_IF_ERROR(ours_.ask({Request::Kind::kGreet}).status());
    for (int id = 0; id < std::ssize(kMethods); ++id) {
      const Method& method = kMethods[id];
      if (!options_.wants_peer(method.peer) || !engine_.device().family.starts_with(method.family)) continue;
      if (!method.threaded && engine_.threads() == 1) continue;  // the same as its threaded twin
      if (peers_.empty() || peers_.back().name != method.peer) peers_.push_back({method.peer});
      peers_.back().threaded.push_back(method.threaded);
      peers_.back().workers.emplace_back(options_, id,
                                         environment_for(method, options_.peers_folder, engine_));
    }
    peers_.remove_if([&](Peer& peer) {
      const absl::StatusOr<Reply> reply = peer.workers[0].ask({Request::Kind::kGreet});
      notes_.push_back(reply.ok() ? absl::StrCat(peer.name, ": ", reply->text.data())
                                  : absl::StrCat(peer.name, ": not loaded: ", reply.status().message()));
      return !reply.ok();
    });
    // Each entrant warms up and is then read, in each of about nine rounds.
    sample_ms_ = std::clamp(options_.seconds * 1000 / (18 * (peers_.size() + 2.5)), 0.1, 25.0);
    return absl::OkStatus();
  }

  std::vector<std::string> notes() const override { return notes_; }

  absl::StatusOr<Lineup> line_up(const Problem& problem) override {
    const double footprint = std::max<double>(problem.bytes(), options_.cold ? kColdRotationBytes : 0);
    // One copy for each entrant, and the methods of the peer that is being chosen for.
    const double needed = footprint * (peers_.size() + 7);
    if (needed > engine_.memory_bytes()) {
      return absl::ResourceExhaustedError(
          absl::StrFormat("racing it needs %.1f GB of memory, and there are %.1f GB", needed / 1e9,
                          engine_.memory_bytes() / 1e9));
    }
    const Request prepare{Request::Kind::kPrepare, problem, sample_ms_};
    GD_ASSIGN_OR_RETURN(const Reply ours, ours_.ask(prepare));
    Lineup lineup{
        .ours = {.name = "gemmdispatch", .method = ours.text.data(), .stopwatch = stopwatch_of(ours_)},
        .source = ours.source.data()};
    for (Peer& peer : peers_) lineup.peers.push_back(best_method(peer, prepare));
    lineup.ceilings.push_back(
        {.name = "peak", .stopwatch = arithmetic_ceiling(engine_, problem, sample_ms_ / 2)});
    GD_ASSIGN_OR_RETURN(Stopwatch memory,
                        memory_ceiling(engine_, problem.bytes(), footprint, sample_ms_ / 2));
    lineup.ceilings.push_back({.name = "read", .stopwatch = std::move(memory)});
    return lineup;
  }

 private:
  static Entrant best_method(Peer& peer, const Request& prepare) {
    Entrant entrant{.name = peer.name, .status = no_routine()};
    std::vector<Worker*> ready;
    std::vector<std::string> methods;
    std::vector<Stopwatch> stopwatches;
    double least_ms = INFINITY;
    for (size_t i = 0; i < peer.workers.size(); ++i) {
      if (!peer.threaded[i] && prepare.problem.batch == 1 && !ready.empty() && least_ms > kThreadsPayMs)
        continue;
      Worker& worker = peer.workers[i];
      const absl::StatusOr<Reply> reply = worker.ask(prepare);
      if (!reply.ok()) {
        if (!absl::IsUnimplemented(reply.status())) entrant.status = reply.status();
        continue;
      }
      least_ms = std::min(least_ms, reply->ms);
      ready.push_back(&worker);
      methods.emplace_back(reply->text.data());
      stopwatches.push_back(stopwatch_of(worker));
    }
    if (ready.empty()) return entrant;

    const auto samples = race(stopwatches, {.least = 1, .most = ready.size() > 1 ? 3 : 1, .budget_ms = 500});
    entrant.status = samples.status();
    if (!samples.ok()) return entrant;
    const size_t best = std::ranges::min_element(*samples, {}, median) - samples->begin();
    for (Worker* worker : ready) {
      if (worker != ready[best]) worker->ask({Request::Kind::kRelease}).IgnoreError();
    }
    entrant.method = methods[best];
    entrant.stopwatch = stopwatches[best];
    return entrant;
  }

  const Engine& engine_;
  const BenchOptions& options_;
  Worker ours_;
  std::list<Peer> peers_;
  std::vector<std::string> notes_;
  double sample_ms_ = 1;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Arena>> make_cpu_arena(const Engine& engine, const BenchOptions& options) {
  auto arena = std::make_unique<CpuArena>(engine, options);
  GD_RETURN_IF_ERROR(arena->open());
  return arena;
}

}  // namespace gd
