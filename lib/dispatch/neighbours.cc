#include "dispatch/neighbours.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/measurement.h"

namespace gd {
namespace {

// These weights are judgement, not measurement.
constexpr float kOtherWords = 0.25F;  // such as another epilogue, beta or alignment
constexpr float kThreadDoubling = 0.5F;

float doublings(int64_t count) { return std::log2(static_cast<float>(std::max<int64_t>(count, 1))); }

// Precision is among these so that a loose kernel never serves a caller who did not ask for one.
bool same_kernels(const Problem& x, const Problem& y) {
  return x.a_type == y.a_type && x.b_type == y.b_type && x.out_type == y.out_type && x.trans_a == y.trans_a &&
         x.trans_b == y.trans_b && x.packed == y.packed && x.precision == y.precision;
}

bool same_words(Problem x, const Problem& y) {
  x.m = y.m;
  x.n = y.n;
  x.k = y.k;
  x.batch = y.batch;
  return x == y;
}

// Takes the sizes off the front of a canonical text. parse_problem on each row would delay a first call.
bool consume_sizes(std::string_view& text, std::array<float, 4>& log_sizes) {
  for (float& log_size : log_sizes) {
    int64_t size = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
    text.remove_prefix(end - text.data());
    if (error != std::errc() || !text.starts_with(',')) return false;
    text.remove_prefix(1);
    log_size = doublings(size);
  }
  return true;
}

}  // namespace

void NeighbourIndex::add(const std::vector<Winner>& winners, float handicap) {
  for (const Winner& winner : winners) {
    Point point{.handicap = handicap, .winner = &winner};
    std::string_view words = winner.problem;
    if (winner.source != kOwnTuner || !consume_sizes(words, point.log_sizes)) continue;
    if (winner.threads != threads_) {
      point.handicap += kThreadDoubling * std::abs(doublings(winner.threads) - doublings(threads_));
    }
    Group& group = groups_[words];
    if (!group.example) {
      if (const absl::StatusOr<Problem> problem = parse_problem(winner.problem); problem.ok())
        group.example = *problem;
    }
    group.points.push_back(point);
  }
}

std::vector<Neighbour> NeighbourIndex::nearest(const Problem& problem, std::string_view left_out) const {
  const std::array<float, 4> log_sizes = {doublings(problem.m), doublings(problem.n), doublings(problem.k),
                                          doublings(problem.batch)};
  std::vector<Neighbour> near;
  for (const auto& [words, group] : groups_) {
    if (!group.example || !same_kernels(*group.example, problem)) continue;
    const float base = same_words(*group.example, problem) ? 0 : kOtherWords;
    for (const Point& point : group.points) {
      float distance = base + point.handicap;
      for (size_t i = 0; i < log_sizes.size(); ++i) distance += std::abs(point.log_sizes[i] - log_sizes[i]);
      if (distance <= kMaxDistance && point.winner->problem != left_out)
        near.push_back({point.winner, distance});
    }
  }
  const size_t kept = std::min(near.size(), kMaxNeighbours);
  std::partial_sort(near.begin(), near.begin() + kept, near.end(),
                    [](const Neighbour& x, const Neighbour& y) { return x.distance < y.distance; });
  near.resize(kept);
  return near;
}

}  // namespace gd
