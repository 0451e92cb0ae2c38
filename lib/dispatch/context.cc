#include "dispatch/context.h"

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "dispatch/backends.h"
#include "dispatch/fork_guard.h"
#include "dispatch/weights.h"
#include "store/database.h"

namespace gd {
namespace {

// How often calls try a database that was busy.
constexpr std::chrono::milliseconds kRetryInterval(250);

std::string text_or(const char* text, const char* otherwise = "") {
  return text != nullptr && *text != '\0' ? text : otherwise;
}

// Other devices' drivers do not survive a fork, and may themselves fork to run a compiler.
bool survives_fork(const std::string& backend) { return backend == "cpu"; }

// Absolute, so that a reload finds the same file after the program has changed its working folder.
DatabaseLocation database_of(const gd_context_options& options) {
  if ((options.flags & GD_NO_DATABASE) != 0) return {};
  DatabaseLocation location = locate_database(text_or(options.database));
  std::error_code failure;
  if (const auto path = std::filesystem::absolute(location.path, failure); !failure) location.path = path;
  return location;
}

absl::StatusOr<std::vector<DeviceWinners>> read_winners(const std::string& path, const Device& device,
                                                        std::chrono::milliseconds patience) {
  if (path.empty()) return absl::NotFoundError("no database is set");
  GD_ASSIGN_OR_RETURN(const Database database, Database::open(path, Database::Access::kRead, patience));
  return database.winners(same_family(device));
}

}  // namespace

Context::Context(const gd_context_options& options, std::unique_ptr<Engine> engine)
    : engine_(std::move(engine)),
      database_(database_of(options)),
      shipped_((options.flags & GD_NO_SHIPPED_TABLES) != 0 ? std::span<const ShippedTable>()
                                                           : shipped_tables()),
      stream_(options.stream),
      checks_overlap_((options.flags & GD_NO_OVERLAP_CHECK) == 0),
      logging_(text_or(std::getenv("GEMMDISPATCH_LOG"), "0") != "0") {
  install({});
}

absl::StatusOr<std::unique_ptr<Context>> Context::create(const gd_context_options& options,
                                                         std::chrono::milliseconds patience) {
  if ((options.flags & ~(GD_NO_DATABASE | GD_NO_SHIPPED_TABLES | GD_NO_OVERLAP_CHECK | GD_NO_WAITING)) != 0) {
    return absl::InvalidArgumentError(absl::StrCat("the context's flags, ", options.flags, ", are unknown"));
  }
  if (options.threads < 0) return absl::InvalidArgumentError("the thread count is negative");
  const EngineOptions engine_options{.threads = options.threads,
                                     .isa = text_or(options.isa),
                                     .parallel_for = {options.parallel_for, options.pool},
                                     .stream = options.stream};
  GD_ASSIGN_OR_RETURN(const DeviceId id, parse_device_id(text_or(options.device, "cpu")));
  const ForkGuard guard(survives_fork(id.backend));
  GD_ASSIGN_OR_RETURN(auto engine, open_engine(id, engine_options));
  std::unique_ptr<Context> context(new Context(options, std::move(engine)));
  GD_RETURN_IF_ERROR(context->reload(patience));
  return context;
}

absl::Status Context::reload(std::chrono::milliseconds patience) {
  const ForkGuard guard;
  const std::lock_guard lock(reload_mutex_);
  return read_database(patience);
}

absl::Status Context::read_database(std::chrono::milliseconds patience) {
  absl::StatusOr<std::vector<DeviceWinners>> winners =
      read_winners(database_.path, engine_->device(), patience);
  const bool busy = absl::IsUnavailable(winners.status());
  next_look_ = Clock::now() + kRetryInterval;
  const bool was_busy = database_was_busy_.exchange(busy);
  if (winners.ok()) {
    log("read " + database_.path);
    install(*std::move(winners));
    return absl::OkStatus();
  }
  if (!(busy && was_busy)) log(absl::StrCat("going on without the database: ", winners.status().message()));
  return database_.named && !busy ? absl::DataLossError(winners.status().message()) : absl::OkStatus();
}

void Context::look_again_if_due() {
  if (!database_was_busy_ || Clock::now() < next_look_.load()) return;
  const ForkGuard guard;
  // One thread looks, and the others go on.
  const std::unique_lock lock(reload_mutex_, std::try_to_lock);
  if (lock) read_database(std::chrono::milliseconds(0)).IgnoreError();
}

void Context::install(std::vector<DeviceWinners> winners) {
  auto chooser = std::make_shared<const Chooser>(*engine_, std::move(winners), shipped_);
  const std::lock_guard lock(chooser_mutex_);
  chooser_.swap(chooser);
  other_rows_.forget();
  ++epoch_;
}

absl::StatusOr<Call> Context::prepare(const Request& request) {
  const ForkGuard guard(survives_fork(engine_->device().backend));
  look_again_if_due();
  if (request.b.packing != 0) GD_RETURN_IF_ERROR(check_packing(*engine_, request.a.type, request.b));
  std::unique_lock lock(chooser_mutex_);
  const std::shared_ptr<const Chooser> chooser = chooser_;
  lock.unlock();

  absl::StatusOr<Call> call = Call::prepare(request, engine_, *chooser, stream_);
  if (call.ok() && !checks_overlap_) call->skip_overlap_check();
  if (call.ok() && engine_->compiles()) {
    GD_ASSIGN_OR_RETURN(const Geometry geometry, geometry_of(request));
    other_rows_.compile(*engine_, *chooser, geometry.problem, geometry.strides);
  }
  if (logging_ && call.ok() && !call->description().problem.empty()) {
    const auto& [problem, config, source, reason] = call->description();
    log(absl::StrCat(problem, " on ", engine_->device().name, ": ", config, " [", source, ": ", reason, "]"));
  }
  return call;
}

absl::Status Context::cold_gemm(double alpha, const gd_matrix& a, const gd_matrix& b, double beta,
                                const gd_matrix& c, const gd_options& options) {
  const auto run = [&](const Call& call) {
    return call.run(alpha, a.data, b.data, beta, const_cast<void*>(c.data), options);
  };
  look_again_if_due();
  const Request request{a, b, c, options, beta != 0};
  const uint64_t epoch = epoch_;  // read first, so that a reload meanwhile makes the entry stale
  PlanCache* cache = caches_.borrow();
  const Call* call = cache == nullptr ? nullptr : cache->find(request, epoch);
  if (call == nullptr) {
    GD_ASSIGN_OR_RETURN(Call prepared, prepare(request));
    if (cache == nullptr || cache->pinned()) return run(prepared);
    call = &cache->insert(request, epoch, std::move(prepared));
  }
  const PlanCache::Pin pin(*cache);
  return run(*call);
}

void Context::log(const std::string& line) const {
  if (logging_) std::fprintf(stderr, "gemmdispatch: %s\n", line.c_str());
}

}  // namespace gd
