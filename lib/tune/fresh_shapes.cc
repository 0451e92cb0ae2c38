#include "tune/fresh_shapes.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace gd {
namespace {

// Sizes up to this are narrow or tiny for being small, whatever divides them.
constexpr int64_t kSmall = 32;

double unit(std::mt19937_64& random) { return static_cast<double>(random() >> 11) * 0x1p-53; }

int64_t vary(int64_t size, int64_t least, int64_t most, std::mt19937_64& random) {
  if (size <= 1) return size;
  // A class of one size has no range to keep to.
  const double low = least == most ? size / 2.0 : std::max<double>(size / 2.0, least);
  const double high = least == most ? size * 2.0 : std::min<double>(size * 2.0, most);
  const int64_t drawn = std::max<int64_t>(std::llround(low * std::pow(high / low, unit(random))), 1);
  if (size <= kSmall) return drawn;
  const int64_t multiple = std::min<int64_t>(size & -size, 64);
  if (multiple < 8) return drawn % 8 == 0 ? drawn + size % 8 : drawn;
  const int64_t step = std::min<int64_t>(multiple, size < 256 ? 16 : 64);
  return (drawn + step / 2) / step * step;
}

Problem vary(const WorkloadItem& model, const Workload& models, std::mt19937_64& random) {
  Problem problem = model.problem;
  for (int64_t Problem::*size : {&Problem::m, &Problem::n, &Problem::k, &Problem::batch}) {
    int64_t least = problem.*size;
    int64_t most = least;
    for (const WorkloadItem& other : models) {
      if (other.group != model.group) continue;
      least = std::min(least, other.problem.*size);
      most = std::max(most, other.problem.*size);
    }
    problem.*size = vary(problem.*size, least, most, random);
  }
  return with_strides(problem, dense_strides(problem));
}

}  // namespace

Workload fresh_shapes(const Workload& models, int count, uint64_t seed) {
  std::mt19937_64 random(seed);
  const double start = unit(random);
  Workload shapes;
  for (int i = 0; i < count; ++i) {
    const WorkloadItem& model = models[static_cast<size_t>((i + start) * models.size() / count)];
    const auto is_fit = [&](const Problem& problem) {
      return problem.flops() <= 2 * model.problem.flops() && 4 * problem.flops() >= model.problem.flops() &&
             std::none_of(models.begin(), models.end(),
                          [&](const auto& other) { return other.problem == problem; });
    };
    Problem problem = vary(model, models, random);
    // A model as small as 1,1,1 has no such variation.
    for (int attempt = 0; attempt < 100 && !is_fit(problem); ++attempt) problem = vary(model, models, random);
    shapes.push_back({problem, model.group});
  }
  return shapes;
}

}  // namespace gd
