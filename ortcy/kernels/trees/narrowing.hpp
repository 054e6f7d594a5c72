// Lets a forest with double thresholds run on the float engine, and still take each branch exactly.
//
// A threshold is rounded toward the side that keeps its comparison with any float. A double that
// is no float lies in the gap between two. If a threshold lies in that gap too, the double
// becomes the float on its side of the threshold.
#pragma once

#include <memory>
#include <optional>

#include "trees/scorer.hpp"

namespace ortcy::trees {

// One engine, for DenseRows of either type.
struct Scorers {
  std::shared_ptr<const Scorer> floats, doubles;
};

// These add in float if the ensemble has `float_sums`, and else in double. Empty if two thresholds
// of a feature share a gap, or a set cannot be told in floats; `ensemble` is then left as it was.
std::optional<Scorers> narrowed_scorers(Ensemble& ensemble);

// Those where they can be had, and otherwise two that compare and add in double.
Scorers scorers_of_both_types(Ensemble ensemble);

// Rounds the thresholds and members to floats, with the same outcome for every float. Returns false
// and changes nothing if one lies among the denormals, which a thread may flush.
bool round_tests_to_floats(Forest<double>& forest);

}  // namespace ortcy::trees
