// Finds the measured problems that most resemble a given one.
#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/backend.h"
#include "store/winner.h"

namespace gd {

// A row of our own tuner, which counts as `handicap` further away than its problem is.
struct Landmark {
  const Winner* winner;
  float handicap;
};

// Distance is counted in doublings, summed over M, N, K and the batch. Other differences add a fraction.
struct Neighbour {
  size_t index;  // among the landmarks
  float distance;
};

class NeighbourIndex {
 public:
  // Beyond this a winner says more about its own shape than about the one in hand.
  static constexpr float kMaxDistance = 3;
  static constexpr size_t kMaxNeighbours = 4;

  // The landmarks' rows must outlive this.
  NeighbourIndex(const Engine& engine, std::span<const Landmark> landmarks);

  // Nearest first. All run on the problem's kernels, and none has the text `left_out`.
  std::vector<Neighbour> nearest(const Problem& problem, std::string_view left_out) const;

 private:
  using Position = std::array<float, 4>;
  struct Point {
    Position position;
    float volume;  // their sum. Two points are at least as far apart as their volumes.
    Landmark landmark;
    size_t index;
  };
  // Rows whose problems differ in size alone.
  struct Group {
    std::optional<Problem> example;  // absent if their words mean nothing to this release
    std::vector<Point> points;       // by volume
  };

  bool same_kernels(const Problem& x, const Problem& y) const;

  bool halves_alike_;                         // f16 and bf16
  std::map<std::string_view, Group> groups_;  // by the text that follows the sizes
};

}  // namespace gd
