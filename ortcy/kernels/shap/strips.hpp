// Trees laid out for one row: their branches go level by level, with one in each lane of a vector.
#pragma once

#include "shap/branch.hpp"

namespace ortcy::shap {

inline constexpr size_t kStripLanes = 16;

// Where the walk keeps whether a faithful row takes one side of the branch in `lane`.
constexpr uint32_t outcome_place(size_t lane, size_t side) {
  return uint32_t(lane + (lane / kStripLanes + side + 1) * kStripLanes);
}

// Some branches of one level. A branch's *lane* counts from the first strip of its pack.
struct Strip {
  uint32_t sources[kStripLanes], lows[kStripLanes], spans[kStripLanes];
  // The outcome of the player's last test above that led here, or 0.
  uint32_t earlier[kStripLanes];
  float shares[kStripLanes], priors[kStripLanes], leaves[2][kStripLanes];
  // For each side: the lanes whose child is a branch, and the lane from which those children
  // follow.
  uint16_t parents[2];
  uint32_t children[2];
  bool has_sets;
};

// A branch's lane, and its player.
struct Term {
  uint32_t lane, player;
};

// Writes the strips of whole trees, and their terms in postorder. Gives the number of trees.
uint32_t add_strips(const std::vector<Branch>& branches, std::vector<Strip>& strips,
                    std::vector<Term>& terms);

}  // namespace ortcy::shap
