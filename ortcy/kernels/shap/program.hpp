// The path-dependent game: a forest, laid out for the walks that walk.inl describes.
#pragma once

#include "common/isa.hpp"
#include "shap/game.hpp"
#include "shap/quadrature.hpp"
#include "shap/strips.hpp"
#include "trees/forest.hpp"

namespace ortcy::shap {

// Another player on the path to a branch.
struct Partner {
  uint32_t slot;     // that its last test led to; kNoEarlierTest ends a branch's partners
  uint32_t account;  // of the pair
};

// Some trees that have the same rule.
struct Pack {
  uint32_t rule;
  uint32_t tree_count = 0;
  std::vector<Branch> branches{};
  std::vector<Strip> strips{};
  std::vector<Term> terms{};
  std::vector<Partner> partners{};  // for interactions: those of each branch, in postorder
};

// A tree with few distinct tests, as a symmetric tree is, has its values for all their outcomes.
struct Table {
  std::vector<Test> tests;
  std::vector<uint32_t> players;
  std::vector<float> values;  // [outcomes, player], with a bit for each test that passes
};

// A tree with leaves for several targets is here once for each, less the parts where it is flat.
struct Target {
  std::vector<Pack> packs;
  std::vector<Table> tables;
};

class Program : public Game {
 public:
  // `forest` must be valid. It has one of `covers` for each leaf, and `players` for each feature.
  Program(const trees::Forest<double>& forest, const std::vector<double>& covers,
          const std::vector<uint32_t>& players, bool has_pairs, Isa isa);

  size_t block_rows() const override;
  size_t lanes_for(size_t count) const override;
  void add_up(size_t target, const Block& block, double* totals) const override;

  // The size of a thread's scratch memory for the walk of many rows.
  size_t tile_bytes() const;
  // Fills a table from its tree, whose tests must read a source for each bit, and whose players
  // must be numbered as the table's are.
  void tabulate(const Pack& tree, Table& table) const;

  Isa isa;
  std::vector<Rule> rules;
  std::vector<Target> targets;
  // The most that any tree has of slots, and of slots times points with their padding.
  size_t slot_count = 2, slot_points = 0;
};

}  // namespace ortcy::shap
