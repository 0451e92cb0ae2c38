// A winner suits its own sizes, and copied whole to a near problem it usually loses to the default there.
// What carries over is how it differed from its own default. So each neighbour suggests that change, the cost
// model says how well the result fits, and the neighbours' gains correct the model in proportion to their
// nearness. Neighbours that the default won dilute the correction.
#include "dispatch/predictor.h"

#include <algorithm>
#include <cmath>

namespace gd {
namespace {

// Chosen on tuned CPU databases, with each problem predicted from the others.
constexpr size_t kMaxLessons = 3;
constexpr double kFadingDistance = 0.5;  // over which a neighbour's weight falls by e
constexpr double kOtherStrategy = 0.3;   // the weight of one whose default is of another strategy
constexpr double kModelWeight = 0.1;     // as if it were a neighbour that saw no gain
constexpr double kCarriedError = 0.5;    // how much of the model's verdict there is discounted here
constexpr double kSameStrategy = 0.5;    // how much of a new strategy's gain is owed to the strategy alone
constexpr double kMaxGain = 0.3;         // a larger one is more often luck, or particular to its sizes
constexpr double kMargin = 0.01;         // for each unit of distance

// An edited row may hold any time, and a cost model may give up.
double log_ratio(double slow, double fast) {
  const double ratio = std::log(slow / fast);
  return std::isfinite(ratio) ? ratio : 0;
}

}  // namespace

// What tuning changed on one problem.
struct Predictor::Lesson {
  Config winner;
  Config untuned;
  double surprise = 0;  // the part of the gain that the cost model cannot be relied on to see

  bool keeps_strategy() const { return winner.strategy == untuned.strategy; }
  bool changed(const std::string& name, int64_t value) const {
    return !keeps_strategy() || untuned.get(name) != value;
  }

  // The same change, made to another problem's default.
  Config applied_to(const Config& other) const {
    Config config = winner;
    if (other.strategy != winner.strategy) return config;
    for (auto& [name, value] : config.params) {
      if (!changed(name, value)) value = other.get(name, value);
    }
    return config;
  }

  // How much of the change a config has, from 0 to 1.
  double share_in(const Config& config) const {
    if (config.strategy != winner.strategy) return 0;
    int changes = 0, shared = 0;
    for (const auto& [name, value] : winner.params) {
      if (!changed(name, value)) continue;
      ++changes;
      shared += config.get(name) == value;
    }
    const double share = changes == 0 ? 1 : 1.0 * shared / changes;
    return keeps_strategy() ? share : std::lerp(kSameStrategy, 1, share);
  }
};

Predictor::Predictor(const Engine& engine, std::vector<Landmark> landmarks)
    : engine_(engine),
      landmarks_(std::move(landmarks)),
      index_(engine, landmarks_),
      slots_(landmarks_.size()) {}

Predictor::~Predictor() = default;

const Predictor::Lesson* Predictor::lesson(size_t landmark) const {
  Slot& slot = slots_[landmark];
  std::call_once(slot.once, [&] {
    const Winner& row = *landmarks_[landmark].winner;
    const absl::StatusOr<Problem> problem = parse_problem(row.problem);
    absl::StatusOr<Config> winner = parse_config(row.config);
    if (!problem.ok() || !winner.ok()) return;
    const Strides strides = dense_strides(*problem);
    absl::StatusOr<Config> untuned = engine_.default_config(*problem, strides);
    if (!untuned.ok() || !engine_.check(*problem, strides, *winner).ok()) return;
    const double modelled = log_ratio(engine_.estimate_ms(*problem, strides, *untuned),
                                      engine_.estimate_ms(*problem, strides, *winner));
    const double surprise =
        std::min(log_ratio(row.default_ms, row.time_ms), kMaxGain) - kCarriedError * modelled;
    slot.lesson = std::make_unique<Lesson>(Lesson{*std::move(winner), *std::move(untuned), surprise});
  });
  return slot.lesson.get();
}

Prediction Predictor::predict(const Problem& problem, const Strides& strides, const Config& untuned,
                              std::string_view left_out) const {
  struct Teacher {
    const Winner* row;
    const Lesson* lesson;
    double weight;
    double distance;
  };
  Prediction prediction;
  std::vector<Teacher> teachers;
  double total_weight = kModelWeight;
  for (const auto& [index, distance] : index_.nearest(problem, left_out)) {
    const Winner& row = *landmarks_[index].winner;
    const bool gained = row.time_ms != row.default_ms;
    if (gained && teachers.size() == kMaxLessons) break;
    const Lesson* learnt = gained ? lesson(index) : nullptr;
    if (gained && learnt == nullptr) continue;
    const bool alike = (gained ? learnt->untuned.strategy : row.strategy()) == untuned.strategy;
    const double weight = std::exp(-distance / kFadingDistance) * (alike ? 1 : kOtherStrategy);
    total_weight += weight;
    if (gained && learnt->winner != learnt->untuned) {
      teachers.push_back({&row, learnt, weight, distance});
    } else if (prediction.confirmation == nullptr) {
      prediction.confirmation = &row;
    }
  }
  if (teachers.empty()) return prediction;

  const double untuned_ms = engine_.estimate_ms(problem, strides, untuned);
  for (const Teacher& teacher : teachers) {
    Config config = teacher.lesson->applied_to(untuned);
    if (config == untuned || std::ranges::count(prediction.suggestions, config, &Suggestion::config) > 0)
      continue;
    absl::Status fit = engine_.check(problem, strides, config);
    double gain = 0;
    if (fit.ok()) {
      gain =
          log_ratio(untuned_ms, engine_.estimate_ms(problem, strides, config)) - kMargin * teacher.distance;
      for (const auto& [row, other, weight, distance] : teachers)
        gain += weight / total_weight * other->share_in(config) * other->surprise;
    }
    prediction.suggestions.push_back({teacher.row, std::move(config), std::move(fit), gain});
  }
  return prediction;
}

}  // namespace gd
