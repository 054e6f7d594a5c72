// Gauss-Legendre rules on the interval from 0 to 1.
#pragma once

#include <cstddef>
#include <vector>

namespace ortcy::shap {

// The lists of a rule are padded to a multiple of this, with points that have no weight.
inline constexpr size_t kPointsAtOnce = 4;

struct Rule {
  explicit Rule(size_t point_count);

  size_t count;
  std::vector<float> points, complements, weights;  // a complement is 1 - point
};

// How many points it takes for a tree whose paths have up to `players` different players.
size_t points_for(size_t players);

}  // namespace ortcy::shap
