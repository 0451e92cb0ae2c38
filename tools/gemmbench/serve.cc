// The far side of a Worker.

#include <link.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <filesystem>
#include <optional>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "dispatch/backends.h"
#include "peers/peer.h"
#include "public_api.h"
#include "tune/trial.h"
#include "worker.h"

namespace gd {
namespace {

template <size_t kSize>
void put(const std::string& text, std::array<char, kSize>& field) {
  field = {};
  text.copy(field.data(), kSize - 1);
}

class Server {
 public:
  Server(const BenchOptions& options, int id)
      : options_(options), method_(id == kOurWorker ? nullptr : &kMethods[id]) {}

  absl::Status answer(const Request& request, Reply& reply) {
    GD_RETURN_IF_ERROR(load());
    if (request.kind == Request::Kind::kRead) {
      GD_RETURN_IF_ERROR(warm_up_().status());
      GD_ASSIGN_OR_RETURN(reply.ms, stopwatch_());
      return absl::OkStatus();
    }
    plan_.reset();
    trial_.reset();
    if (request.kind == Request::Kind::kPrepare) return prepare(request, reply);
    if (link_map* loaded = nullptr; library_ != nullptr && dlinfo(library_, RTLD_DI_LINKMAP, &loaded) == 0) {
      std::error_code ignored;
      put(std::filesystem::canonical(loaded->l_name, ignored).filename(), reply.text);
    }
    return absl::OkStatus();
  }

 private:
  absl::Status load() {
    if (engine_ != nullptr) return absl::OkStatus();
    if (method_ == nullptr) {
      GD_ASSIGN_OR_RETURN(api_, PublicApi::open(options_));
    } else if (library_ = dlopen(method_->file, RTLD_NOW); library_ == nullptr) {
      return absl::NotFoundError(dlerror());
    }
    // It gives memory and a clock, and runs nothing.
    GD_ASSIGN_OR_RETURN(engine_, open_engine("cpu", {.threads = options_.threads}));
    return absl::OkStatus();
  }

  absl::Status prepare(const Request& request, Reply& reply) {
    GD_RETURN_IF_ERROR(method_ == nullptr ? prepare_ours(request.problem, reply)
                                          : prepare_peer(request.problem, reply));
    GD_RETURN_IF_ERROR(method_ == nullptr ? trial_->check(*plan_, Coverage::kWide)
                                          : trial_->check(*plan_, Coverage::kQuick, Strictness::kPeer));
    GD_ASSIGN_OR_RETURN(const std::span<const Operands> sets, trial_->operands(*plan_));
    for (const Operands& set : sets.subspan(1)) GD_RETURN_IF_ERROR(plan_->run(set));  // packs each B
    GD_ASSIGN_OR_RETURN(Timer timer, trial_->timer(*plan_, {request.sample_ms}, ""));
    stopwatch_ = std::move(timer.read);
    reply.ms = timer.first_ms;
    // Another process has had the caches, and this one's threads have been stopped. A call that fills a whole
    // reading hardly notices.
    warm_up_ = timer.first_ms < 4 * request.sample_ms ? Stopwatch(std::ref(stopwatch_)) : [] { return 0.0; };
    return absl::OkStatus();
  }

  absl::Status prepare_ours(const Problem& problem, Reply& reply) {
    GD_RETURN_IF_ERROR(make_trial(problem, dense_strides(problem)));
    GD_ASSIGN_OR_RETURN(PublicCall call, api_->prepare(problem, trial_->first_set()));
    plan_ = std::move(call.plan);
    put(call.config, reply.text);
    put(call.source, reply.source);
    return absl::OkStatus();
  }

  absl::Status prepare_peer(const Problem& problem, Reply& reply) {
    const Strides strides = dense_strides(problem);
    const int64_t largest =
        std::max({problem.m * strides.ldc, problem.batch, strides.batch_a, strides.batch_b});
    if (problem.has_epilogue() || problem.k == 0 || largest > INT_MAX) return no_routine();
    PeerCall call{library_, problem, strides, method_->threaded ? 1 : engine_->threads(), options_.planned};
    GD_ASSIGN_OR_RETURN(plan_, method_->routine(call));
    put(absl::StrCat(method_->name, call.problem.out_type == problem.out_type ? "" : ", f32 output"),
        reply.text);
    return make_trial(call.problem, strides);
  }

  absl::Status make_trial(Problem problem, const Strides& strides) {
    problem.packed = false;  // each library packs B in its own way
    GD_ASSIGN_OR_RETURN(trial_,
                        Trial::create(*engine_, problem, strides, options_.cold ? kColdRotationBytes : 0));
    return absl::OkStatus();
  }

  const BenchOptions& options_;
  const Method* method_;
  void* library_ = nullptr;
  std::optional<PublicApi> api_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Trial> trial_;
  std::unique_ptr<Plan> plan_;
  Stopwatch stopwatch_;
  Stopwatch warm_up_;
};

}  // namespace

int serve(const BenchOptions& options, int id) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // a stopped process would never notice
  Server server(options, id);
  for (Request request{}; recv(STDIN_FILENO, &request, sizeof(request), 0) == sizeof(request);) {
    Reply reply;
    const absl::Status status = server.answer(request, reply);
    reply.code = status.code();
    if (!status.ok()) put(std::string(status.message()), reply.text);
    send(STDIN_FILENO, &reply, sizeof(reply), MSG_NOSIGNAL);
  }
  return 0;
}

}  // namespace gd
