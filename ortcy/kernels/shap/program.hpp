// A forest, laid out for the two walks that walk.inl describes.
#pragma once

#include "shap/quadrature.hpp"
#include "shap/strips.hpp"
#include "trees/forest.hpp"

namespace ortcy::shap {

// Some trees that have the same rule.
struct Pack {
  uint32_t rule;
  uint32_t tree_count = 0;
  std::vector<Branch> branches{};
  std::vector<Strip> strips{};
  std::vector<Term> terms{};
};

// A tree with leaves for several targets is here once for each, less the parts where it is flat.
struct Target {
  std::vector<Pack> packs;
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
  // The most that any tree has of slots, and of slots times points with their padding.
  size_t slot_count = 2, slot_points = 0;
};

}  // namespace ortcy::shap
