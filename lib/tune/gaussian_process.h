// Predicts an unknown function, with its uncertainty, from a few hundred noisy values.
#pragma once

#include <cstddef>
#include <vector>

namespace gd {

// Coordinates that differ by 1 or more are simply unlike, so one may hold a position in [0, 1] or a label.
using Point = std::vector<double>;

// The kernel is Matérn 3/2, with a length scale for each coordinate.
class GaussianProcess {
 public:
  // A point whose belief is wanted again and again. Each new value then costs O(values), not O(values²).
  class Probe {
   public:
    explicit Probe(Point point) : point_(std::move(point)) {}

   private:
    friend GaussianProcess;
    Point point_;
    size_t fit_ = 0;
    std::vector<double> solved_;  // L⁻¹k, where K = LLᵀ and k is its kernel with each point
    double explained_ = 0, value_ = 0, one_ = 0;  // the products of that with itself, L⁻¹y and L⁻¹1
  };

  struct Belief {
    double mean = 0;
    double deviation = 0;

    // By how much a value drawn from this is expected to exceed `best`.
    double expected_improvement(double best) const;
  };

  explicit GaussianProcess(size_t dimensions);

  // Values are positive. The length scales are fitted again whenever their number has grown by half.
  void observe(Point point, double value);
  // Needs one value at least.
  Belief predict(Probe& probe) const;

 private:
  double distance(const Point& a, const Point& b) const;
  void solve_onward(const Point& point, std::vector<double>& solved) const;
  void extend_factor();
  void factorise(size_t count);
  void update_prior();
  std::vector<double> likelihood_gradient() const;
  void fit();

  std::vector<Point> points_;
  std::vector<double> values_;
  double prior_mean_ = 0;
  double prior_deviation_ = 0;

  std::vector<double> relevance_;  // of each coordinate: its length scale to the power -2
  double noise_;                   // variance, as a share of the prior's
  size_t fit_ = 0;                 // how many values there were at the last fit

  std::vector<std::vector<double>> factor_;  // the rows of L
  std::vector<double> solved_values_;        // L⁻¹y
  std::vector<double> solved_ones_;          // L⁻¹1
};

}  // namespace gd
