// Searches on one device and stores the results: what `tune` and `import` share.
#pragma once

#include <memory>
#include <vector>

#include "dispatch/choose.h"
#include "store/database.h"
#include "tune/journal.h"
#include "tune/search.h"
#include "tune/supervisor.h"
#include "tune/workload.h"

namespace gd {

struct TunerOptions {
  int threads = 0;
  double timeout_ms = 0;  // for one config to compile and run; 0 leaves it to the cost model
  bool retry = false;     // configs that crashed or hung in earlier campaigns
};

// The config that ended a supervised process.
Failure failure_of(const Supervisor::Casualty& casualty);

class Tuner {
 public:
  // It writes to the first database, and learns from them all. Records the supervisor's latest casualty. The
  // supervisor must outlive the result.
  static absl::StatusOr<std::unique_ptr<Tuner>> create(std::unique_ptr<Engine> engine,
                                                       std::vector<Database> databases,
                                                       const Supervisor& supervisor,
                                                       const TunerOptions& options);

  const Engine& engine() const { return *engine_; }

  // What the runtime would run today, and the problem's imported winner, join `options.incumbents`.
  absl::StatusOr<SearchResult> search(const Problem& problem, SearchOptions options);
  absl::Status commit(const SearchResult& result);
  // The problem's last committed search; NotFound if there is none.
  absl::StatusOr<SearchResult> committed(const Problem& problem) const;

  // A quick timing of what the runtime would run today.
  absl::StatusOr<double> time_current(const Problem& problem, bool cold) const;

  struct Stale {
    Workload problems;
    int64_t at_other_threads = 0;
  };
  // The last database's winners whose strategy or vendor library has changed since they were tuned. Those
  // that the journal's campaign has renewed still count, so that it has the same problems when it goes on.
  absl::StatusOr<Stale> stale(const Journal& journal) const;

 private:
  Tuner(std::unique_ptr<Engine> engine, std::vector<Database> databases, std::vector<DeviceWinners> stored,
        const Supervisor& supervisor, const TunerOptions& options)
      : engine_(std::move(engine)),
        databases_(std::move(databases)),
        chooser_(*engine_, std::move(stored)),
        supervisor_(supervisor),
        options_(options) {}

  absl::StatusOr<std::map<std::string, std::string>> deadly_configs(const Problem& problem) const;
  void begin_task(const Problem& problem, const Config& config) const;

  const std::unique_ptr<Engine> engine_;
  std::vector<Database> databases_;
  const Chooser chooser_;
  const Supervisor& supervisor_;
  const TunerOptions options_;
};

}  // namespace gd
