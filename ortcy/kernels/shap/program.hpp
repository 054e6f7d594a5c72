// A forest, laid out for the walk that walk.inl describes.
#pragma once

#include "shap/codes.hpp"
#include "shap/quadrature.hpp"
#include "trees/forest.hpp"

namespace ortcy::shap {

// The walk keeps a node's state in a *slot*: 2 * depth, plus 1 for the child of rows that fail.
// The root has no sibling, so slot 1 is free to stand for "no earlier test".
inline constexpr uint32_t kNoEarlierTest = 1;

struct Branch {
  Test test;
  uint32_t player;
  uint32_t slot;
  uint32_t earlier;  // the slot that the player's last test above led to
  uint32_t closes;   // of the n-th branch in preorder: which is the n-th in postorder
  float share;       // of the cover, that passes
  float prior;       // the product of the shares at the player's tests above
  float leaves[2];   // each child's value less the tree's mean, if it is a leaf
  bool is_leaf[2];

  uint32_t child_slot() const { return (slot | 1) + 1; }
};

struct Tree {
  uint32_t first, size;  // of its branches, which are in preorder
  uint32_t rule;
};

// A tree with leaves for several targets is here once for each, less the parts where it is flat.
struct Target {
  std::vector<Branch> branches;
  std::vector<Tree> trees;
  double mean = 0;
};

struct Program {
  // `forest` must be valid. It has one of `covers` for each leaf, and `players` for each column.
  Program(const trees::Forest<double>& forest, const std::vector<double>& covers,
          const std::vector<uint32_t>& players);

  Codes codes;
  std::vector<Rule> rules;
  std::vector<Target> targets;
  size_t player_count = 0;
  // The largest of any tree. Points are counted with their padding.
  size_t slot_count = 2, branch_points = 0, slot_points = 0, branch_count = 0;
};

}  // namespace ortcy::shap
