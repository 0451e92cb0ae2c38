#include "dispatch/choose.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "dispatch/predictor.h"
#include "store/winner_table.h"

namespace gd {
namespace {

// Added to a neighbour's distance, so that among equals the user's rows and this device's come first.
constexpr float kShippedHandicap = 0.25F;
constexpr float kOtherDeviceHandicap = 0.5F;

// An import on another machine knows no more of a device than the name that its user gave.
bool is_name_of(const Device& imported, const Device& device) {
  return imported.family.empty() && imported.backend == device.backend &&
         absl::EqualsIgnoreCase(imported.name, device.name);
}

// A device may come more than once, as when its shipped rows fill several tables.
std::span<const Winner> rows_of(const std::vector<DeviceWinners>& devices, const Device& device,
                                std::string_view problem) {
  for (const DeviceWinners& candidate : devices) {
    if (candidate.device != device) continue;
    if (const std::span<const Winner> rows = candidate.find(problem); !rows.empty()) return rows;
  }
  return {};
}

}  // namespace

// The state of one call of `choose`.
class Chooser::Search {
 public:
  Search(const Chooser& chooser, const Problem& problem, const Strides& strides)
      : chooser_(chooser), engine_(chooser.engine_), problem_(problem), strides_(strides) {}

  absl::StatusOr<Choice> run() && {
    const std::string key = to_string(problem_);
    const std::span<const Winner> stored = rows_of(chooser_.stored_, chooser_.device_, key);
    // Backwards, so that the row of the most threads leads where no Engine says how many there are.
    for (auto row = stored.rbegin(); row != stored.rend(); ++row) {
      if (row->source == kOwnTuner) offer(*row, Source::kMeasured, "tuned for this problem and device");
    }
    for (const Winner& row : stored) {
      if (row.source != kOwnTuner) offer(row, Source::kImported, "the winner of " + row.source);
    }
    for (const DeviceWinners& rows : chooser_.stored_) {
      if (rows.device == chooser_.device_ || !is_name_of(rows.device, chooser_.device_)) continue;
      for (const Winner& row : rows.find(key)) {
        if (row.source != kOwnTuner)
          offer(row, Source::kImported, "the winner of " + row.source + " under this device's name");
      }
    }
    if (found()) return std::move(choice_);
    if (engine_ == nullptr) return absl::NotFoundError("no usable result is stored for " + key);

    for (const Winner& row : rows_of(chooser_.shipped(), chooser_.device_, key)) {
      if (row.source == kOwnTuner) offer(row, Source::kPredicted, "shipped for this problem and device");
    }
    if (!found()) GD_RETURN_IF_ERROR(predict());
    return std::move(choice_);
  }

  absl::StatusOr<Choice> run_as_if_unseen() && {
    GD_RETURN_IF_ERROR(predict(to_string(problem_)));
    return std::move(choice_);
  }

 private:
  bool found() const { return choice_.winner != nullptr; }

  auto find_passed_over(const Winner& row) {
    return std::ranges::find(choice_.passed_over, &row, &Choice::PassedOver::winner);
  }

  void take(const Winner& row, Config config, Source source, std::string reason) {
    // A row of this very problem may come back as a neighbour. Why it is no more than that still matters.
    if (const auto passed = find_passed_over(row); passed != choice_.passed_over.end()) {
      absl::StrAppend(&reason, " (", passed->reason, ")");
      choice_.passed_over.erase(passed);
    }
    choice_.winner = &row;
    choice_.config = std::move(config);
    choice_.source = source;
    choice_.reason = std::move(reason);
  }

  // A row keeps the first reason that it was given.
  void pass_over(const Winner& row, std::string reason) {
    if (find_passed_over(row) == choice_.passed_over.end())
      choice_.passed_over.push_back({&row, std::move(reason)});
  }

  absl::StatusOr<Config> runnable_config(const Winner& row) const {
    GD_ASSIGN_OR_RETURN(Config config, parse_config(row.config));
    if (engine_ != nullptr) GD_RETURN_IF_ERROR(engine_->check(problem_, strides_, config));
    return config;
  }

  // Takes a row of this very problem and device, unless it is unfit or an earlier one was taken.
  void offer(const Winner& row, Source source, std::string reason) {
    absl::StatusOr<Config> config = runnable_config(row);
    if (!config.ok()) return pass_over(row, std::string(config.status().message()));
    if (engine_ != nullptr && row.source == kOwnTuner) {
      if (row.threads != engine_->threads()) {
        return pass_over(row,
                         absl::StrCat("its thread count is ", row.threads, ", not ", engine_->threads()));
      }
      if (const std::string version = engine_->version(config->strategy); row.version != version) {
        return pass_over(row, absl::StrCat("stale: its version is ", row.version, ", not ", version));
      }
    }
    if (found()) return pass_over(row, absl::StrCat("the ", to_string(choice_.source), " row comes first"));
    take(row, *std::move(config), source, std::move(reason));
  }

  // Takes the neighbours' best suggestion, if it is expected to beat the default.
  absl::Status predict(std::string_view left_out = {}) {
    GD_ASSIGN_OR_RETURN(choice_.config, engine_->default_config(problem_, strides_));
    auto [suggestions, confirmation] =
        chooser_.predictor().predict(problem_, strides_, choice_.config, left_out);
    Suggestion* best = nullptr;
    for (Suggestion& suggestion : suggestions) {
      if (suggestion.gain > (best == nullptr ? 0 : best->gain)) best = &suggestion;
    }
    for (const Suggestion& other : suggestions) {
      if (&other == best) continue;
      pass_over(*other.winner,
                other.fit.ok() ? absl::StrCat("expected to reach ", std::lround(100 * std::exp(other.gain)),
                                              "% of the default's speed here")
                               : std::string(other.fit.message()));
    }

    if (best != nullptr) {
      take(*best->winner, std::move(best->config), Source::kPredicted,
           "after the winner of its neighbour " + best->winner->problem);
    } else if (confirmation != nullptr && confirmation->config == to_string(choice_.config)) {
      take(*confirmation, choice_.config, Source::kPredicted,
           "the winner of its neighbour " + confirmation->problem);
    } else {
      choice_.reason = suggestions.empty() && confirmation == nullptr
                           ? "no usable result is near"
                           : "no neighbour's winner is expected to beat it";
    }
    return absl::OkStatus();
  }

  const Chooser& chooser_;
  const Engine* engine_;
  const Problem& problem_;
  const Strides& strides_;
  Choice choice_;
};

const char* to_string(Source source) {
  constexpr const char* kNames[] = {"measured", "imported", "predicted", "default"};
  return kNames[static_cast<int>(source)];
}

DeviceFilter same_family(const Device& device) {
  return [device](const Device& other) {
    return (other.backend == device.backend && other.family == device.family) || is_name_of(other, device);
  };
}

Chooser::Chooser(const Engine& engine, std::vector<DeviceWinners> stored,
                 std::span<const ShippedTable> shipped)
    : engine_(&engine), device_(engine.device()), stored_(std::move(stored)), tables_(shipped) {}

Chooser::Chooser(DeviceWinners stored) : device_(stored.device) { stored_.push_back(std::move(stored)); }

Chooser::~Chooser() = default;

absl::StatusOr<Choice> Chooser::choose(const Problem& problem, const Strides& strides) const {
  return Search(*this, problem, strides).run();
}

absl::StatusOr<Choice> Chooser::choose_as_if_unseen(const Problem& problem, const Strides& strides) const {
  return Search(*this, problem, strides).run_as_if_unseen();
}

const std::vector<DeviceWinners>& Chooser::shipped() const {
  std::call_once(shipped_once_, [this] {
    for (const ShippedTable& table : tables_) {
      // A table is of one family, so its first row spares other families' devices the rest.
      const std::string_view head = table.text.substr(0, table.text.find('\n', table.text.find('\n') + 1));
      if (const auto first = parse_winner_table(head, table.name, same_family(device_));
          first.ok() && first->empty())
        continue;
      // A test parses every table, and a GEMM can do without one, so a failure is not passed on.
      auto devices = parse_winner_table(table.text, table.name, same_family(device_));
      if (devices.ok()) std::move(devices->begin(), devices->end(), std::back_inserter(shipped_));
    }
  });
  return shipped_;
}

const Predictor& Chooser::predictor() const {
  std::call_once(predictor_once_, [this] {
    std::vector<Landmark> landmarks;
    const DeviceFilter related = same_family(device_);
    const auto add = [&](const std::vector<DeviceWinners>& devices, float handicap) {
      for (const auto& [device, winners] : devices) {
        if (!related(device)) continue;
        const float total = handicap + (device == device_ ? 0 : kOtherDeviceHandicap);
        for (const Winner& row : winners) {
          if (row.source == kOwnTuner) landmarks.push_back({&row, total});
        }
      }
    };
    add(stored_, 0);
    add(shipped(), kShippedHandicap);
    predictor_ = std::make_unique<Predictor>(*engine_, std::move(landmarks));
  });
  return *predictor_;
}

}  // namespace gd
