#include "tune/budget.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/status.h"
#include "tune/trial.h"

namespace gd {
namespace {

double weight_bytes(const Problem& problem) {
  return 1.0 * problem.n * problem.k * (problem.broadcast_b ? 1 : problem.batch) * size_of(problem.b_type);
}

// Its size is a power of four, so that a workload needs few.
Problem stream_like(const Problem& problem) {
  const double side = std::sqrt(problem.bytes() / size_of(DType::kF32));
  const int64_t size = int64_t{1} << std::lround(std::log2(std::clamp(side, 4.0, 8192.0)));
  return make_problem(1, size, size, 1, DType::kF32);
}

}  // namespace

void mark_cold(Workload& workload, size_t cache_bytes) {
  // Problems that differ only in M, as a prompt and a decoding step do, read the same weights.
  std::map<std::tuple<int64_t, int64_t, double>, double> weights;
  double traffic = 0;
  for (const WorkloadItem& item : workload) {
    const double bytes = item.copies > 0 ? weight_bytes(item.problem) : 0;
    double& held = weights[{item.problem.n, item.problem.k, bytes}];
    held = std::max(held, bytes * item.copies);
    traffic += bytes * std::max(item.calls, item.copies);
  }
  double total = 0;
  for (const auto& [shape, bytes] : weights) total += bytes;
  for (WorkloadItem& item : workload) {
    // An inner loop's weights stay in the cache, however large the rest are.
    const double between_uses = traffic * item.copies / std::max({item.calls, item.copies, int64_t{1}});
    item.cold = weight_bytes(item.problem) > 0 && std::min(total, between_uses) > cache_bytes;
  }
}

absl::StatusOr<double> modelled_ms(const Engine& engine, const Problem& problem) {
  const Strides strides = dense_strides(problem);
  GD_ASSIGN_OR_RETURN(const Config config, engine.default_config(problem, strides));
  return engine.estimate_ms(problem, strides, config);
}

// Just large enough to hide the cost of starting it.
const Problem& Roofline::square_like(const Problem& problem) {
  Problem square = make_problem(0, 0, 0, 1, problem.a_type);
  square.b_type = problem.b_type;
  square.out_type = problem.out_type;
  square.precision = problem.precision;
  square.trans_b = true;  // the one layout that every fast kernel takes
  if (const auto known = squares_.find(to_string(square)); known != squares_.end()) return known->second;
  Problem& kept = squares_[to_string(square)];
  for (int64_t size = 256; size <= 8192; size *= 2) {
    square.m = square.n = square.k = size;
    if (modelled_ms(engine_, square).value_or(INFINITY) >= 1) break;
  }
  return kept = square;
}

// 0, which bounds nothing, if the device cannot run it.
double Roofline::reference_ms(const Problem& problem, bool cold) {
  const auto [known, is_new] = references_.try_emplace({to_string(problem), cold});
  if (is_new) known->second = clock_(problem, cold).value_or(0);
  return known->second;
}

absl::StatusOr<Standing> Roofline::assess(const Problem& problem, bool cold) {
  // The references are untuned too, so some room is left even at their speed.
  constexpr double kLeastRoom = 0.05;
  GD_ASSIGN_OR_RETURN(const double ms, clock_(problem, cold));
  const Problem square = square_like(problem), stream = stream_like(problem);
  const double ceiling_ms = std::max(reference_ms(square, false) * problem.flops() / square.flops(),
                                     reference_ms(stream, cold) * problem.bytes() / stream.bytes());
  return Standing{ms, std::max(kLeastRoom, 1 - ceiling_ms / ms)};
}

Claim claim_of(const WorkloadItem& item, const Standing& standing) {
  constexpr double kBytesFilledPerMs = 2e6;
  const double total_ms = item.time_ms > 0 ? item.time_ms : item.calls * standing.call_ms;
  const double filled_bytes = item.problem.bytes() + (item.cold ? cold_weight_bytes() : 0);
  return {total_ms * standing.room, 50 + 20 * standing.call_ms + filled_bytes / kBytesFilledPerMs};
}

double share_ms(const Claim& claim, const Claim& open, size_t open_count, double left_ms) {
  const double reserved_ms = std::min(open.least_ms, left_ms / 2);
  const double equal = 1.0 / open_count;
  const double by_stake = open.stake > 0 ? claim.stake / open.stake : equal;
  return reserved_ms * (open.least_ms > 0 ? claim.least_ms / open.least_ms : 0) +
         (left_ms - reserved_ms) * (0.2 * equal + 0.8 * by_stake);
}

}  // namespace gd
