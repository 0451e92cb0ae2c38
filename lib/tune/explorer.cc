#include "tune/explorer.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "tune/gaussian_process.h"

namespace gd {
namespace {

// Of each strategy, before the model has a say.
constexpr size_t kOpeningStarts = 2;
constexpr size_t kRandomStarts = 10;
constexpr size_t kTurnsPerNeglected = 3;
// Candidates drawn after each measurement.
constexpr int kRandomJumps = 60;
constexpr int kMutations = 40;
constexpr size_t kMostChanges = 4;  // of a mutation
constexpr size_t kParents = 10;
// These two bound the time to propose, which must stay below that of a measurement.
constexpr size_t kPoolSize = 500;
constexpr size_t kMostMeasured = 500;
// A jump is not made where the cost model expects it to be this much slower than the strategy's best.
constexpr double kHopelessEstimate = 2;

std::vector<Parameter> varying_parameters(Strategy strategy) {
  std::erase_if(strategy.parameters, [](const Parameter& parameter) { return parameter.values.size() < 2; });
  return std::move(strategy.parameters);
}

// From 0 to 1 along the listed values. One that is not listed lies between those around it.
double position(const std::vector<int64_t>& values, int64_t value) {
  const auto above = std::lower_bound(values.begin() + 1, values.end() - 1, value);
  const double part = static_cast<double>(value - above[-1]) / (above[0] - above[-1]);
  return std::clamp((above - values.begin() - 1 + part) / (values.size() - 1), 0.0, 1.0);
}

}  // namespace

// What is known of one strategy.
class Explorer::Region {
 public:
  struct Offer {
    double gain = -1;
    size_t place = 0;
  };

  Region(const Strategy& strategy, const Space& space, std::mt19937_64& random)
      : strategy_(strategy),
        space_(space),
        random_(random),
        axes_(varying_parameters(strategy)),
        opening_(space.starts.empty() ? kRandomStarts : kOpeningStarts),
        starts_(space.starts.empty() ? random_starts() : given_starts()),
        labels_(unlisted_names()),
        model_(axes_.size() + labels_.size() + 1) {}

  const std::string& name() const { return strategy_.name; }

  double best_score() const { return measured_.empty() ? 0 : measured_.begin()->first; }
  // Great for a strategy that is fast and little tried: one twice as slow is due an eighth as many turns.
  double neglect() const { return best_score() / (measured_.size() + 1); }

  // Until it has had its opening and something of it has run, nothing can be said against a strategy.
  bool is_opening() const { return has_starts() && (starts_taken_ < opening_ || measured_.empty()); }
  bool has_starts() const { return starts_taken_ < starts_.size(); }
  size_t starts_taken() const { return starts_taken_; }
  Config take_start() { return starts_[starts_taken_++]; }

  void learn(const Config& config, double score) {
    if (measured_.size() >= kMostMeasured || (score == 0 && measured_.empty())) return;
    const double estimate_ms = space_.estimate_ms(config);
    if (measured_.empty()) first_estimate_ms_ = estimate_ms;
    seen_.insert(to_string(config));
    std::erase_if(pool_, [&](const Candidate& candidate) { return candidate.config == config; });
    // A failure counts as the slowest success, which turns the search away without bending the model.
    if (score == 0) score = measured_.rbegin()->first;
    model_.observe(locate(config, estimate_ms), score);
    measured_.emplace(score, Measured{config, estimate_ms});
    ++unanswered_;
  }

  // The pool's best candidate. The gain is negative if there is none.
  Offer offer(double best_score) {
    if (measured_.empty() || measured_.size() >= kMostMeasured) return {};
    if (unanswered_ == 0 && best_score == ranked_for_ && !pool_.empty()) return offer_;
    for (; unanswered_ > 0; --unanswered_) grow_pool();
    while (pool_.empty() && add_neighbours()) continue;
    for (Candidate& candidate : pool_)
      candidate.gain = model_.predict(candidate.probe).expected_improvement(best_score);
    if (pool_.size() > kPoolSize + kPoolSize / 4) trim_pool();
    const auto best = std::ranges::max_element(pool_, {}, &Candidate::gain);
    ranked_for_ = best_score;
    return offer_ = best == pool_.end()
                        ? Offer()
                        : Offer{std::max(best->gain, 0.0), static_cast<size_t>(best - pool_.begin())};
  }

  Config take(const Offer& offer) {
    std::swap(pool_[offer.place], pool_.back());
    Config config = std::move(pool_.back().config);
    pool_.pop_back();
    ranked_for_ = 0;
    return config;
  }

 private:
  struct Measured {
    Config config;
    double estimate_ms = 0;
    bool expanded = false;
  };

  struct Candidate {
    Config config;
    GaussianProcess::Probe probe;
    double gain = 0;
  };

  std::vector<Config> given_starts() const {
    std::vector<Config> starts = space_.starts;
    std::erase_if(starts, [&](const Config& start) { return start.strategy != name(); });
    return starts;
  }

  std::vector<Config> random_starts() {
    std::vector<Config> starts;
    for (size_t attempt = 0; starts.size() < kRandomStarts && attempt < 1000 * kRandomStarts; ++attempt) {
      Config config{name()};
      for (const Parameter& parameter : strategy_.parameters) redraw(config, parameter);
      if (std::isfinite(space_.estimate_ms(config))) starts.push_back(std::move(config));
    }
    return starts;
  }

  // Such as the number of a cuBLASLt algorithm: values with no order.
  std::vector<std::string> unlisted_names() const {
    std::vector<std::string> names;
    for (const Config& start : starts_) {
      for (const auto& [key, value] : start.params) {
        const bool listed = std::ranges::count(strategy_.parameters, key, &Parameter::name) > 0;
        if (!listed && std::ranges::count(names, key) == 0) names.push_back(key);
      }
    }
    return names;
  }

  // The cost model's opinion is one more coordinate, so it counts for as much as it proves to be worth.
  Point locate(const Config& config, double estimate_ms) const {
    Point point;
    point.reserve(axes_.size() + labels_.size() + 1);
    for (const auto& [key, values] : axes_) point.push_back(position(values, config.get(key)));
    for (const std::string& key : labels_) point.push_back(config.get(key));
    const double ratio = estimate_ms / first_estimate_ms_;
    point.push_back(std::isnormal(ratio) ? ratio / (1 + ratio) : 0.5);
    return point;
  }

  void redraw(Config& config, const Parameter& parameter) {
    if (!parameter.values.empty())
      config.params[parameter.name] = parameter.values[random_() % parameter.values.size()];
  }

  Config jump_from(Config config) {
    for (const Parameter& axis : axes_) redraw(config, axis);
    return config;
  }

  Config mutate(Config config) {
    for (size_t changes = 1 + random_() % kMostChanges; changes > 0; --changes)
      redraw(config, axes_[random_() % axes_.size()]);
    return config;
  }

  // A config that is over the limit now may still come in later as a neighbour, which has none.
  void admit(Config config, double limit_ms) {
    std::string text = to_string(config);
    if (config.strategy != name() || seen_.contains(text) ||
        (limit_ms < INFINITY && hopeless_.contains(text)))
      return;
    const double estimate_ms = space_.estimate_ms(config);
    (estimate_ms > limit_ms ? hopeless_ : seen_).insert(std::move(text));
    if (estimate_ms > limit_ms || !std::isfinite(estimate_ms)) return;
    GaussianProcess::Probe probe(locate(config, estimate_ms));
    pool_.push_back({std::move(config), std::move(probe)});
  }

  // Of the fastest config whose neighbours are not yet known. False if there is none.
  bool add_neighbours() {
    const auto from = std::ranges::find_if(measured_, [](const auto& each) { return !each.second.expanded; });
    if (from == measured_.end() || !space_.neighbours) return false;
    from->second.expanded = true;
    for (Config& step : space_.neighbours(from->second.config)) admit(std::move(step), INFINITY);
    return true;
  }

  void grow_pool() {
    add_neighbours();
    if (!space_.jumps || axes_.empty()) return;
    const Measured& best = measured_.begin()->second;
    const double limit_ms = kHopelessEstimate * best.estimate_ms;
    for (int i = 0; i < kRandomJumps; ++i) admit(jump_from(best.config), limit_ms);
    for (int i = 0; i < kMutations; ++i) {
      const auto parent = std::next(measured_.begin(), random_() % std::min(kParents, measured_.size()));
      admit(mutate(parent->second.config), limit_ms);
    }
  }

  void trim_pool() {
    const auto cut = pool_.begin() + kPoolSize;
    std::ranges::nth_element(pool_, cut, std::greater(), &Candidate::gain);
    for (auto dropped = cut; dropped != pool_.end(); ++dropped) seen_.erase(to_string(dropped->config));
    pool_.erase(cut, pool_.end());
  }

  const Strategy& strategy_;
  const Space& space_;
  std::mt19937_64& random_;
  const std::vector<Parameter> axes_;
  const size_t opening_;
  const std::vector<Config> starts_;
  size_t starts_taken_ = 0;
  const std::vector<std::string> labels_;
  GaussianProcess model_;
  double first_estimate_ms_ = 0;

  std::multimap<double, Measured, std::greater<>> measured_;  // by score
  std::vector<Candidate> pool_;
  std::unordered_set<std::string> seen_;      // measured, or in the pool
  std::unordered_set<std::string> hopeless_;  // kept, since asking a driver again costs time
  int unanswered_ = 0;                        // measurements that the pool has not yet grown for
  double ranked_for_ = 0;                     // the best score for which `offer_` holds
  Offer offer_;
};

Explorer::Explorer(Space space, uint64_t seed) : space_(std::move(space)), random_(seed) {
  for (const Strategy& strategy : space_.strategies)
    regions_.push_back(std::make_unique<Region>(strategy, space_, random_));
}

Explorer::~Explorer() = default;

std::optional<Config> Explorer::propose() {
  if (regions_.empty()) return std::nullopt;
  ++turn_;
  for (;;) {
    std::optional<Config> config = next();
    if (!config || taken_.insert(to_string(*config)).second) return config;
  }
}

std::optional<Config> Explorer::next() {
  // The strategies open in turn, so that a short budget still reaches them all.
  Region& opener = **std::ranges::min_element(
      regions_, {}, [](const auto& each) { return std::pair(!each->is_opening(), each->starts_taken()); });
  if (opener.is_opening()) return opener.take_start();

  // On a GPU a search may have time for only 30 configs, and must not spend them on a slow strategy's starts.
  if (Region& region = most_neglected(); turn_ % 2 == 0 && region.has_starts()) return region.take_start();
  if (std::optional<Config> config = most_promising()) return config;
  const auto last = std::ranges::find_if(regions_, &Region::has_starts);
  return last == regions_.end() ? std::nullopt : std::optional((*last)->take_start());
}

Explorer::Region& Explorer::most_neglected() {
  return **std::ranges::max_element(regions_, {}, &Region::neglect);
}

std::optional<Config> Explorer::most_promising() {
  // The model cannot foresee that a strategy with a poor start will overtake the rest, so some turns go to
  // the most neglected.
  if (++guided_turns_ % kTurnsPerNeglected == 0) {
    Region& region = most_neglected();
    if (const Region::Offer offer = region.offer(region.best_score()); offer.gain >= 0)
      return region.take(offer);
  }
  Region* chosen = nullptr;
  Region::Offer best;
  for (const auto& region : regions_) {
    if (const Region::Offer offer = region->offer(best_score_); offer.gain > best.gain)
      chosen = region.get(), best = offer;
  }
  return chosen == nullptr ? std::nullopt : std::optional(chosen->take(best));
}

void Explorer::learn(const Config& config, double ms) {
  taken_.insert(to_string(config));
  // The cube of speed varies little among the bad configs, and so leaves the model to fit the good ones.
  const double score = 1 / (ms * ms * ms);
  best_score_ = std::max(best_score_, score);
  for (const auto& region : regions_) {
    if (region->name() == config.strategy) region->learn(config, score);
  }
}

}  // namespace gd
