// Lets a forest with double thresholds run on the float engine, and still take each branch exactly.
//
// A threshold is rounded toward the side that keeps its comparison with any float. A double that
// is no float lies in the gap between two. It becomes the lower one, unless a threshold lies in
// that gap too, and below it.
#pragma once

#include <memory>

#include "trees/scorer.hpp"

namespace ortcy::trees {

// A scorer of DenseRows<double> that adds in float. Null if two thresholds of a feature share a
// gap, or a set cannot be told in floats; `ensemble` is then left as it was.
std::unique_ptr<const Scorer> make_narrowing_scorer(Ensemble& ensemble);

}  // namespace ortcy::trees
