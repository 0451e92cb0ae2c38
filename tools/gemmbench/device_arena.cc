// On a device with a driver everyone runs in this process, on the same operands, under the engine's
// stopwatch.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "arena.h"
#include "ceilings.h"
#include "core/module.h"
#include "core/status.h"
#include "cuda_peers.h"
#include "dispatch/backends.h"
#include "opencl_peers.h"
#include "public_api.h"
#include "tune/trial.h"

namespace gd {
namespace {

class DeviceArena : public Arena {
 public:
  DeviceArena(const Engine& engine, int index, const BenchOptions& options, PublicApi api)
      : engine_(engine), index_(index), options_(options), api_(std::move(api)) {
    entry_ = on_cuda() ? module_entry(kCudaPeersModule, kCudaPeersEntry)
                       : module_entry(kOpenClPeersModule, kOpenClPeersEntry);
    if (entry_ == nullptr) notes_.push_back(absl::StrCat("no peers: ", dlerror()));
    // An OpenCL device that is this machine's CPU has the CPU's peak.
    if (engine.device().family.starts_with("cpu")) host_ = open_engine(DeviceId()).value_or(nullptr);
  }

  std::vector<std::string> notes() const override { return notes_; }

  absl::StatusOr<Lineup> line_up(const Problem& problem) override {
    plans_.clear();
    trial_.reset();
    Problem unpacked = problem;  // each library packs for itself, if it can
    unpacked.packed = false;
    GD_ASSIGN_OR_RETURN(trial_, Trial::create(engine_, unpacked, dense_strides(unpacked)));
    GD_ASSIGN_OR_RETURN(PublicCall call, api_.prepare(problem, trial_->first_set()));
    const Plan& ours = *plans_.emplace_back(std::move(call.plan));
    Lineup lineup{.ours = {"gemmdispatch", call.config}, .source = call.source};
    GD_RETURN_IF_ERROR(enter(ours, Strictness::kOurs, lineup.ours));

    if (host_ != nullptr) {
      lineup.ceilings.push_back({.name = "peak", .stopwatch = arithmetic_ceiling(*host_, problem, 2)});
    }
    for (PeerPlan& peer : make_peers(unpacked)) {
      if (!options_.wants_peer(peer.name)) continue;
      Entrant& entrant = lineup.peers.emplace_back(Entrant{peer.name, peer.method});
      entrant.status = peer.plan.status();
      if (!peer.plan.ok()) continue;
      entrant.status = enter(*plans_.emplace_back(*std::move(peer.plan)), Strictness::kPeer, entrant);
    }
    return lineup;
  }

 private:
  bool on_cuda() const { return engine_.device().backend == "cuda"; }

  std::vector<PeerPlan> make_peers(const Problem& problem) const {
    std::vector<PeerPlan> peers;
    if (entry_ == nullptr) return peers;
    if (on_cuda()) {
      reinterpret_cast<CudaPeersEntry>(entry_)(index_, problem, dense_strides(problem), peers);
    } else if (options_.wants_peer("CLBlast")) {
      reinterpret_cast<OpenClPeersEntry>(entry_)(engine_, options_.peers_folder + "/clblast", problem, peers);
    }
    return peers;
  }

  absl::Status enter(const Plan& plan, Strictness strictness, Entrant& entrant) {
    const Coverage coverage = strictness == Strictness::kOurs ? Coverage::kWide : Coverage::kQuick;
    GD_RETURN_IF_ERROR(trial_->check(plan, coverage, strictness));
    // Longer graphs take longer to build, and measure no better.
    const Sampling sampling{.sample_ms = std::clamp(options_.seconds * 5, 1.0, 4.0)};
    GD_ASSIGN_OR_RETURN(
        Timer timer,
        trial_->timer(plan, sampling, absl::StrCat(to_string(trial_->problem()), " ", entrant.name)));
    entrant.stopwatch = std::move(timer.read);

    // So few calls cannot fill the queue, which would make one wait.
    const int calls = static_cast<int>(std::clamp(2 / timer.first_ms, 2.0, 48.0));
    GD_ASSIGN_OR_RETURN(const std::span<const Operands> sets, trial_->operands(plan));
    entrant.host_stopwatch = [this, &plan, calls, set = sets[0]]() -> absl::StatusOr<double> {
      GD_RETURN_IF_ERROR(plan.run(set));  // the first launch after a wait costs more
      const Elapsed elapsed;
      for (int call = 0; call < calls; ++call) GD_RETURN_IF_ERROR(plan.run(set));
      const double ms = elapsed.ms() / calls;
      std::byte unused{};
      GD_RETURN_IF_ERROR(engine_.copy(&unused, set.c, 1));  // waits for the device
      return ms;
    };
    return absl::OkStatus();
  }

  const Engine& engine_;
  const int index_;
  const BenchOptions& options_;
  const PublicApi api_;
  void* entry_ = nullptr;
  std::unique_ptr<Engine> host_;
  std::vector<std::string> notes_;
  std::unique_ptr<Trial> trial_;
  std::vector<std::unique_ptr<Plan>> plans_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Arena>> make_device_arena(const Engine& engine, int index,
                                                         const BenchOptions& options) {
  GD_ASSIGN_OR_RETURN(PublicApi api, PublicApi::open(options));
  return std::make_unique<DeviceArena>(engine, index, options, std::move(api));
}

}  // namespace gd
