// The one place that decides which Config a Problem gets, for the runtime and the tools alike.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "dispatch/shipped.h"
#include "store/winner.h"

namespace gd {

class Predictor;

// In order of preference.
enum class Source : uint8_t { kMeasured, kImported, kPredicted, kDefault };

// `measured`, `imported`, `predicted` or `default`.
const char* to_string(Source source);

// The rows that these point to belong to the Chooser.
struct Choice {
  Config config;
  Source source = Source::kDefault;
  const Winner* winner = nullptr;  // the row that the config came from; null for kDefault
  std::string reason;

  struct PassedOver {
    const Winner* winner;
    std::string reason;
  };
  std::vector<PassedOver> passed_over;  // the rows of this problem, and the neighbours, that lost

  // 0 unless the config was timed on this very problem and device.
  double time_ms() const { return source <= Source::kImported ? winner->time_ms : 0; }
};

// Takes the devices whose rows can matter to `device`: for Database::winners.
DeviceFilter same_family(const Device& device);

// An immutable index of winners. Many threads may choose at once.
class Chooser {
 public:
  // The engine must outlive this. With no rows and `shipped = {}`, every choice is the pure default.
  Chooser(const Engine& engine, std::vector<DeviceWinners> stored,
          std::span<const ShippedTable> shipped = shipped_tables());
  // For a device that is only stored. Nothing can be checked or predicted without its Engine, so
  // `choose` gives a measured row (that of the most threads), an imported one, or NotFound.
  explicit Chooser(DeviceWinners stored);
  ~Chooser();

  // Fails only where the device cannot run the problem at all.
  absl::StatusOr<Choice> choose(const Problem& problem, const Strides& strides) const;
  absl::StatusOr<Choice> choose(const Problem& problem) const {
    return choose(problem, dense_strides(problem));
  }
  // What `choose` would give if no row were of this very problem. Needs an Engine.
  absl::StatusOr<Choice> choose_as_if_unseen(const Problem& problem, const Strides& strides) const;

  const std::vector<DeviceWinners>& stored() const { return stored_; }

 private:
  class Search;

  // Both are built on first use, since a measured row needs neither.
  const std::vector<DeviceWinners>& shipped() const;
  const Predictor& predictor() const;

  const Engine* engine_ = nullptr;
  Device device_;
  std::vector<DeviceWinners> stored_;
  std::span<const ShippedTable> tables_;

  mutable std::once_flag shipped_once_;
  mutable std::vector<DeviceWinners> shipped_;
  mutable std::once_flag predictor_once_;
  mutable std::unique_ptr<const Predictor> predictor_;
};

}  // namespace gd
