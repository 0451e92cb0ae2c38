#include "dispatch/neighbours.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

namespace gd {
namespace {

// These weights are judgement, not measurement.
constexpr float kOtherWords = 0.25F;  // such as another epilogue, beta or alignment
constexpr float kThreadDoubling = 0.5F;

float doublings(int64_t count) { return std::log2(static_cast<float>(std::max<int64_t>(count, 1))); }

float volume_of(const std::array<float, 4>& position) {
  return std::reduce(position.begin(), position.end());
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

// A GPU's tensor cores take both 16-bit floats alike, while a CPU has other instructions for each.
NeighbourIndex::NeighbourIndex(const Engine& engine, std::span<const Landmark> landmarks)
    : halves_alike_(engine.device().backend == "cuda") {
  const float threads = doublings(engine.threads());
  for (size_t index = 0; index < landmarks.size(); ++index) {
    Point point{.landmark = landmarks[index], .index = index};
    const Winner& winner = *point.landmark.winner;
    std::string_view words = winner.problem;
    if (!consume_sizes(words, point.position)) continue;
    point.volume = volume_of(point.position);
    point.landmark.handicap += kThreadDoubling * std::abs(doublings(winner.threads) - threads);
    Group& group = groups_[words];
    if (!group.example) {
      if (const absl::StatusOr<Problem> problem = parse_problem(winner.problem); problem.ok())
        group.example = *problem;
    }
    group.points.push_back(point);
  }
  for (auto& [words, group] : groups_) std::ranges::sort(group.points, {}, &Point::volume);
}

// Precision is among these so that a loose kernel never serves a caller who did not ask for one.
bool NeighbourIndex::same_kernels(const Problem& x, const Problem& y) const {
  const auto kind = [&](DType type) { return halves_alike_ && type == DType::kBF16 ? DType::kF16 : type; };
  return kind(x.a_type) == kind(y.a_type) && kind(x.b_type) == kind(y.b_type) &&
         kind(x.out_type) == kind(y.out_type) && x.trans_a == y.trans_a && x.trans_b == y.trans_b &&
         x.packed == y.packed && x.precision == y.precision;
}

std::vector<Neighbour> NeighbourIndex::nearest(const Problem& problem, std::string_view left_out) const {
  const Position position = {doublings(problem.m), doublings(problem.n), doublings(problem.k),
                             doublings(problem.batch)};
  const float volume = volume_of(position);
  std::vector<Neighbour> near;
  near.reserve(kMaxNeighbours + 1);
  float reach = kMaxDistance;
  for (const auto& [words, group] : groups_) {
    if (!group.example || !same_kernels(*group.example, problem)) continue;
    const float base = same_words(*group.example, problem) ? 0 : kOtherWords;
    // False once the volume alone puts this point, and all beyond it, out of reach.
    const auto visit = [&](const Point& point) {
      float distance = base + point.landmark.handicap;
      for (size_t i = 0; i < position.size(); ++i) distance += std::abs(point.position[i] - position[i]);
      if (distance <= reach && point.landmark.winner->problem != left_out) {
        near.insert(std::ranges::upper_bound(near, distance, {}, &Neighbour::distance),
                    {point.index, distance});
        if (near.size() > kMaxNeighbours) near.pop_back();
        if (near.size() == kMaxNeighbours) reach = near.back().distance;
      }
      return std::abs(point.volume - volume) <= reach;
    };
    // Outward on both sides in turn, so that the reach shrinks soon.
    const auto middle = std::ranges::lower_bound(group.points, volume, {}, &Point::volume);
    bool rising = true, falling = true;
    for (ptrdiff_t step = 0; rising || falling; ++step) {
      rising = rising && step < group.points.end() - middle && visit(middle[step]);
      falling = falling && step < middle - group.points.begin() && visit(middle[-1 - step]);
    }
  }
  return near;
}

}  // namespace gd
