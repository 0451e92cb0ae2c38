// Finds the measured problems that most resemble a given one.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "core/problem.h"
#include "store/winner.h"

namespace gd {

// Distance is counted in doublings, summed over M, N, K and the batch. Other differences add a fraction.
struct Neighbour {
  const Winner* winner;
  float distance;
};

class NeighbourIndex {
 public:
  // Beyond this a winner says more about its own shape than about the one in hand.
  static constexpr float kMaxDistance = 2.5F;
  static constexpr size_t kMaxNeighbours = 4;

  explicit NeighbourIndex(int threads) : threads_(threads) {}

  // Takes our own tuner's rows, which must outlive the index, at `handicap` more than their distance.
  void add(const std::vector<Winner>& winners, float handicap);

  // Nearest first. All have the problem's types, layout, packing and precision. None has the text `left_out`.
  std::vector<Neighbour> nearest(const Problem& problem, std::string_view left_out) const;

 private:
  struct Point {
    std::array<float, 4> log_sizes;
    float handicap;
    const Winner* winner;
  };
  // Rows whose problems differ in size alone.
  struct Group {
    std::optional<Problem> example;  // absent if their words mean nothing to this release
    std::vector<Point> points;
  };

  int threads_;
  std::map<std::string_view, Group> groups_;  // by the text that follows the sizes
};

}  // namespace gd
