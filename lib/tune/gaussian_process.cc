#include "tune/gaussian_process.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace gd {
namespace {

constexpr double kUsualRelevance = 0.2;
constexpr double kUsualNoise = 0.003;
// How far the logarithms of those two are expected to stray.
constexpr double kLogDeviation = 1.5;
constexpr size_t kFirstFit = 45;
// A fit takes time cubic in the values that it reads.
constexpr size_t kMostFitted = 100;
constexpr int kFitSteps = 6;
// In deviations. The points that a search has chosen are better than those far from them.
constexpr double kPessimism = 1.5;

double dot(const double* a, const double* b, size_t length) {
  std::array<double, 8> sums{};  // independent chains, which vectorise
  size_t i = 0;
  for (; i + sums.size() <= length; i += sums.size()) {
    for (size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  return std::inner_product(a + i, a + length, b + i, std::reduce(sums.begin(), sums.end()));
}

double gap(double a, double b) { return std::min((a - b) * (a - b), 1.0); }

double matern(double distance) { return (1 + distance) * std::exp(-distance); }

}  // namespace

double GaussianProcess::Belief::expected_improvement(double best) const {
  const double z = (mean - best) / deviation;
  const double density = std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  return deviation * (z * std::erfc(-z / std::numbers::sqrt2) / 2 + density);
}

GaussianProcess::GaussianProcess(size_t dimensions)
    : relevance_(dimensions, kUsualRelevance), noise_(kUsualNoise) {}

double GaussianProcess::distance(const Point& a, const Point& b) const {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += relevance_[i] * gap(a[i], b[i]);
  return std::sqrt(3 * sum);
}

void GaussianProcess::solve_onward(const Point& point, std::vector<double>& solved) const {
  for (size_t i = solved.size(); i < factor_.size(); ++i) {
    const double kernel = matern(distance(point, points_[i]));
    solved.push_back((kernel - dot(factor_[i].data(), solved.data(), i)) / factor_[i][i]);
  }
}

// Adds the next point's row to the Cholesky factor.
void GaussianProcess::extend_factor() {
  const size_t n = factor_.size();
  std::vector<double> row;
  row.reserve(n + 1);
  solve_onward(points_[n], row);
  row.push_back(std::sqrt(std::max(1 - dot(row.data(), row.data(), n), 0.0) + noise_));
  solved_values_.push_back((values_[n] - dot(row.data(), solved_values_.data(), n)) / row[n]);
  solved_ones_.push_back((1 - dot(row.data(), solved_ones_.data(), n)) / row[n]);
  factor_.push_back(std::move(row));
}

void GaussianProcess::factorise(size_t count) {
  factor_.clear();
  solved_values_.clear();
  solved_ones_.clear();
  while (factor_.size() < count) extend_factor();
}

// The likeliest mean and variance, which count a cluster of like points as little more than one.
void GaussianProcess::update_prior() {
  const size_t n = factor_.size();
  const double *y = solved_values_.data(), *one = solved_ones_.data();
  prior_mean_ = dot(one, y, n) / dot(one, one, n);
  // Two imagined values keep it open-minded while the real ones are few or alike.
  const double imagined = 0.25 * *std::ranges::max_element(values_);
  prior_deviation_ =
      std::sqrt((dot(y, y, n) - prior_mean_ * dot(one, y, n) + 2 * imagined * imagined) / (n + 2));
}

// Of the log likelihood, by the logarithm of each relevance and then of the noise: tr((aaᵀ - K⁻¹) dK) / 2,
// where a = K⁻¹y for the standardised y.
std::vector<double> GaussianProcess::likelihood_gradient() const {
  const size_t n = factor_.size();
  std::vector<std::vector<double>> inverse(n, std::vector<double>(n));  // the columns of L⁻¹
  std::vector<double> a(n);
  for (size_t j = 0; j < n; ++j) {
    for (size_t i = j; i < n; ++i) {
      inverse[j][i] = ((i == j ? 1 : 0) - dot(&factor_[i][j], &inverse[j][j], i - j)) / factor_[i][i];
      a[j] += inverse[j][i] * (solved_values_[i] - prior_mean_ * solved_ones_[i]) / prior_deviation_;
    }
  }
  std::vector<double> gradient(relevance_.size() + 1);
  for (size_t i = 0; i < n; ++i) {
    const auto weight = [&](size_t j) { return a[i] * a[j] - dot(&inverse[i][i], &inverse[j][i], n - i); };
    gradient.back() += weight(i) * noise_ / 2;
    for (size_t j = 0; j < i; ++j) {
      const double slope = -1.5 * std::exp(-distance(points_[i], points_[j])) * weight(j);
      for (size_t d = 0; d < relevance_.size(); ++d)
        gradient[d] += slope * relevance_[d] * gap(points_[i][d], points_[j][d]);
    }
  }
  return gradient;
}

// Climbs the posterior by the gradient's signs alone, halving a step when it overshoots.
void GaussianProcess::fit() {
  std::vector<double> steps(relevance_.size() + 1);
  for (int round = 0; round < kFitSteps; ++round) {
    factorise(std::min(points_.size(), kMostFitted));
    update_prior();
    const std::vector<double> gradient = likelihood_gradient();
    for (size_t d = 0; d < steps.size(); ++d) {
      const bool is_noise = d == relevance_.size();
      double& value = is_noise ? noise_ : relevance_[d];
      const double strayed = std::log(value / (is_noise ? kUsualNoise : kUsualRelevance));
      const double slope = gradient[d] - strayed / (kLogDeviation * kLogDeviation);
      steps[d] = round == 0 ? std::copysign(0.5, slope) : slope * steps[d] < 0 ? -steps[d] / 2 : steps[d];
      value *= std::exp(steps[d]);
    }
  }
  factorise(points_.size());
  fit_ = points_.size();
}

void GaussianProcess::observe(Point point, double value) {
  points_.push_back(std::move(point));
  values_.push_back(value);
  if (fit_ < kMostFitted && points_.size() >= std::max(kFirstFit, fit_ + fit_ / 2)) {
    fit();
  } else {
    extend_factor();
  }
  update_prior();
}

GaussianProcess::Belief GaussianProcess::predict(Probe& probe) const {
  if (probe.fit_ != fit_) {
    probe = Probe(std::move(probe.point_));
    probe.fit_ = fit_;
  }
  size_t i = probe.solved_.size();
  solve_onward(probe.point_, probe.solved_);
  for (; i < factor_.size(); ++i) {
    probe.explained_ += probe.solved_[i] * probe.solved_[i];
    probe.value_ += probe.solved_[i] * solved_values_[i];
    probe.one_ += probe.solved_[i] * solved_ones_[i];
  }
  return {probe.value_ + (prior_mean_ - kPessimism * prior_deviation_) * (1 - probe.one_),
          prior_deviation_ * std::sqrt(std::max(1 - probe.explained_, 1e-9))};
}

}  // namespace gd
