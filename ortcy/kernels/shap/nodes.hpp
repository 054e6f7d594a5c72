// A forest as plain binary trees, with two kinds of question and a cover on every node.
#pragma once

#include <map>

#include "shap/codes.hpp"
#include "trees/forest.hpp"

namespace ortcy::shap {

struct Node {
  trees::Link link;      // in the forest
  uint32_t question;     // of a branch
  uint32_t children[2];  // for a row that passes, and for one that fails
  double cover;

  bool is_leaf() const { return link < 0; }
};

struct Nodes {
  using Weights = std::vector<std::pair<uint32_t, double>>;  // each with its leaf's index in `all`

  // `forest` must be valid, and `covers` be empty or have one for each leaf. Refuses a node with
  // two parents, but for a chain of equality tests that share their true child, which becomes one
  // set.
  Nodes(const trees::Forest<double>& forest, const std::vector<double>& covers);

  size_t tree_count() const { return offsets.size() - 1; }
  std::map<int32_t, Weights> weights_by_target(const trees::Forest<double>& forest,
                                               size_t tree) const;

  // The part of a branch's cover that its first child has. Where there is none, a half.
  double share(const Node& branch) const {
    return branch.cover > 0 ? all[branch.children[0]].cover / branch.cover : 0.5;
  }

  std::vector<Node> all;          // each comes before its children
  std::vector<uint32_t> offsets;  // tree i has the nodes from offsets[i] up to [i + 1]
  std::vector<Question> questions;
};

}  // namespace ortcy::shap
