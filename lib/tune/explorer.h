// Decides which config to measure next. It is fed times and reads no clock, so a table can stand for a
// device.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <unordered_set>
#include <vector>

#include "core/config.h"

namespace gd {

struct Space {
  std::vector<Strategy> strategies;
  // The most promising first. With none, a search starts from random configs.
  std::vector<Config> starts;
  // Rough milliseconds, or infinity for a config that cannot run. A space with no cost model gives a
  // constant.
  std::function<double(const Config&)> estimate_ms;
  // The only way to the parameters that a strategy does not list. By default there are none.
  std::function<std::vector<Config>(const Config&)> neighbours;
  // Whether any combination of the listed values may be tried, or only starts and neighbours.
  bool jumps = true;
};

// Bayesian optimisation. Each strategy has a Gaussian process of its configs' speed, and a pool of candidates
// that grows around its best configs. The next is the one with the greatest expected gain over the best of
// all.
class Explorer {
 public:
  Explorer(Space space, uint64_t seed);
  ~Explorer();

  // Never one that was proposed or learnt before. Nothing once all within reach were.
  std::optional<Config> propose();
  // Infinity for a config that failed. It need not have been proposed.
  void learn(const Config& config, double ms);

 private:
  class Region;

  std::optional<Config> next();  // which may have been taken already
  Region& most_neglected();
  std::optional<Config> most_promising();

  const Space space_;
  std::mt19937_64 random_;
  std::vector<std::unique_ptr<Region>> regions_;  // one for each strategy
  std::unordered_set<std::string> taken_;
  double best_score_ = 0;  // greater is faster
  size_t turn_ = 0;
  size_t guided_turns_ = 0;
};

}  // namespace gd
