#include "shap/quadrature.hpp"

#include <algorithm>
#include <cmath>

namespace ortcy::shap {
namespace {

struct Legendre {
  double value, slope;
};

Legendre legendre(size_t degree, double x) {
  double previous = 1, value = x;
  for (size_t n = 2; n <= degree; ++n) {
    const double next = (double(2 * n - 1) * x * value - double(n - 1) * previous) / double(n);
    previous = value;
    value = next;
  }
  return {value, double(degree) * (x * value - previous) / (x * x - 1)};
}

}  // namespace

Rule::Rule(size_t point_count) : count(point_count) {
  constexpr double kPi = 3.141592653589793;
  constexpr int kNewtonSteps = 6;
  const size_t padded = (count + kPointsAtOnce - 1) / kPointsAtOnce * kPointsAtOnce;
  points.assign(padded, 0.5f);
  complements.assign(padded, 0.5f);
  weights.assign(padded, 0);
  for (size_t i = 0; i < count; ++i) {
    double root = std::cos(kPi * (double(i) + 0.75) / (double(count) + 0.5));
    for (int step = 0; step < kNewtonSteps; ++step) {
      const Legendre at = legendre(count, root);
      root -= at.value / at.slope;
    }
    const double slope = legendre(count, root).slope;
    points[i] = float((1 - root) / 2);
    complements[i] = float((1 + root) / 2);
    weights[i] = float(1 / ((1 - root * root) * slope * slope));
  }
}

// The integrand has a degree d below `players`, so half as many points are exact. It is also an
// expectation over d coins of bias t, so that the error of n points falls as exp(-2 n^2 / d). From
// 50 players on, the second count is smaller, and its error is far below that of a float.
size_t points_for(size_t players) {
  return std::min((players + 1) / 2, size_t(std::ceil(3.5 * std::sqrt(double(players)))));
}

}  // namespace ortcy::shap
