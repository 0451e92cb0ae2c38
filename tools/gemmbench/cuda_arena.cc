// On a GPU everyone runs in this process, on the same operands, under the engine's stopwatch.

#include <dlfcn.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "arena.h"
#include "core/status.h"
#include "cuda_peers.h"
#include "public_api.h"
#include "tune/trial.h"

namespace gd {
namespace {

class CudaArena : public Arena {
 public:
  CudaArena(const Engine& engine, int index, const BenchOptions& options, PublicApi api)
      : engine_(engine), index_(index), options_(options), api_(std::move(api)) {
    if (void* module = dlopen(kCudaPeersModule, RTLD_NOW)) {
      make_peers_ = reinterpret_cast<CudaPeersEntry>(dlsym(module, kCudaPeersEntry));
    }
    if (make_peers_ == nullptr) notes_.push_back(absl::StrCat("no peers: ", dlerror()));
  }

  std::vector<std::string> notes() const override { return notes_; }

  absl::StatusOr<Lineup> line_up(const Problem& problem) override {
    plans_.clear();
    trial_.reset();
    const Strides strides = dense_strides(problem);
    GD_ASSIGN_OR_RETURN(trial_, Trial::create(engine_, problem, strides));
    GD_ASSIGN_OR_RETURN(PublicCall call, api_.prepare(problem, trial_->first_set()));
    const Plan& ours = *plans_.emplace_back(std::move(call.plan));
    Lineup lineup{.ours = {"gemmdispatch", call.config}, .source = call.source};
    GD_RETURN_IF_ERROR(enter(ours, Strictness::kOurs, lineup.ours));

    std::vector<PeerPlan> peers;
    if (make_peers_ != nullptr) make_peers_(index_, problem, strides, peers);
    for (PeerPlan& peer : peers) {
      if (!options_.wants_peer(peer.name)) continue;
      Entrant& entrant = lineup.peers.emplace_back(Entrant{peer.name});
      entrant.status = peer.plan.status();
      if (!peer.plan.ok()) continue;
      entrant.status = enter(*plans_.emplace_back(*std::move(peer.plan)), Strictness::kPeer, entrant);
    }
    return lineup;
  }

 private:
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
  CudaPeersEntry make_peers_ = nullptr;
  std::vector<std::string> notes_;
  std::unique_ptr<Trial> trial_;
  std::vector<std::unique_ptr<Plan>> plans_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Arena>> make_cuda_arena(const Engine& engine, int index,
                                                       const BenchOptions& options) {
  GD_ASSIGN_OR_RETURN(PublicApi api, PublicApi::open(options));
  return std::make_unique<CudaArena>(engine, index, options, std::move(api));
}

}  // namespace gd
