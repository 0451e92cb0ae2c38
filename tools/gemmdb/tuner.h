// Searches on one device and stores the results: what `tune` and `import` share.
#pragma once

#include <memory>
#include <vector>

#include "command.h"
#include "dispatch/backends.h"
#include "dispatch/choose.h"
#include "tune/search.h"
#include "tune/supervisor.h"

namespace gd {

struct TunerOptions {
  int threads = 0;
  double timeout_ms = 0;  // for one config to compile and run; 0 leaves it to the cost model
  bool retry = false;     // configs that crashed or hung in earlier campaigns
};

// A device with a driver gets a process that can be replaced. Call it before any device is opened.
absl::StatusOr<Supervisor> supervise(const DeviceId& id);

class Tuner {
 public:
  // Records the supervisor's latest casualty. The supervisor must outlive the result.
  static absl::StatusOr<std::unique_ptr<Tuner>> open(const DeviceId& id, const CommonOptions& common,
                                                     const Supervisor& supervisor,
                                                     const TunerOptions& options);

  // What the runtime would run today, and the problem's imported winner, join `options.incumbents`.
  absl::StatusOr<SearchResult> search(const Problem& problem, SearchOptions options);
  absl::Status commit(const SearchResult& result);

 private:
  Tuner(std::unique_ptr<Engine> engine, Database database, std::vector<DeviceWinners> stored,
        const Supervisor& supervisor, const TunerOptions& options)
      : engine_(std::move(engine)),
        database_(std::move(database)),
        chooser_(*engine_, std::move(stored)),
        supervisor_(supervisor),
        options_(options) {}

  absl::StatusOr<std::map<std::string, std::string>> deadly_configs(const Problem& problem) const;

  const std::unique_ptr<Engine> engine_;
  Database database_;
  const Chooser chooser_;
  const Supervisor& supervisor_;
  const TunerOptions options_;
};

}  // namespace gd
