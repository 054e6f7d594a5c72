// Trees laid out for many rows: their branches go in preorder.
#pragma once

#include "shap/codes.hpp"

namespace ortcy::shap {

// The walk keeps a node's state in a *slot*: 2 * depth, plus 1 for the child of rows that fail.
// The root has no sibling, so slot 1 is free to stand for "no earlier test".
inline constexpr uint32_t kNoEarlierTest = 1;

struct Branch {
  Test test;
  uint32_t player;
  uint32_t slot;
  uint32_t earlier;  // the slot that the player's last test above led to
  uint32_t closes;   // of a pack's n-th branch: which is the n-th in postorder
  float share;       // of the cover, that passes
  float prior;       // the product of the shares at the player's tests above
  float leaves[2];   // each child's value less the tree's mean, if it is a leaf
  bool is_leaf[2];

  uint32_t child_slot() const { return (slot | 1) + 1; }
};

}  // namespace ortcy::shap
