// The interventional game, in which an unknown player takes its values from a background row.
// background_walk.inl explains how it is solved.
#pragma once

#include "common/isa.hpp"
#include "shap/game.hpp"
#include "trees/forest.hpp"

namespace ortcy::shap {

// The players on a path are numbered from the root down. A row's *mask* has the bit of each player
// that has a test on the path which the row does not follow. This is its length in words.
constexpr size_t words_for(size_t players) { return (players + 31) / 32; }

// The distinct masks that the background has at one leaf. The first is always the empty one.
struct Patterns {
  uint32_t count = 0;
  uint32_t most_bits = 0;         // that are set in one mask
  std::vector<uint32_t> entries;  // for each pattern: how many rows have it, and then its words
  std::vector<uint64_t> holders;  // for each player: a set of the patterns that have its bit
  std::vector<uint32_t> of_rows;  // each background row's pattern, if the game takes weights
};

struct Split {
  static constexpr uint32_t kNone = UINT32_MAX;

  Test test;
  uint32_t player;
  uint32_t slot;   // as in branch.hpp
  uint32_t above;  // how many players the path has before this test
  uint32_t bit;    // of this player; it equals `above` at the player's first test
  uint32_t leaves[2] = {kNone, kNone};  // the children that are leaves and have a value
  float values[2] = {0, 0};             // less the tree's median, and over the background's size
  // Where its table starts: [outcome, mask above, player] has what its leaves give each player.
  uint32_t table = kNone;
  uint32_t pairs = 0;  // where the accounts of a new player with those above start
  bool has_branches = false;

  uint32_t width() const { return std::max(above, bit + 1); }
  uint32_t child_slot() const { return (slot | 1) + 1; }
  bool has_leaves() const { return leaves[0] != kNone || leaves[1] != kNone; }
  size_t table_size() const { return size_t(width()) << (above + 1); }
};

struct BackgroundRows {
  const double* values;  // [row, feature]
  size_t count;
  bool takes_weights;
};

class Background : public Game {
 public:
  // `forest` must be valid, and have one of `players` for each feature.
  Background(const trees::Forest<double>& forest, const std::vector<uint32_t>& players,
             const BackgroundRows& rows, bool has_pairs, Isa isa);

  size_t block_rows() const override;
  size_t lanes_for(size_t count) const override;
  void add_up(size_t target, const Block& block, double* totals) const override;

  // Sums move from floats to doubles after so many splits.
  size_t stretch() const { return std::max(size_t(256), accounts.size()); }

  // It takes neither pairs nor weights, and no path with more players than this.
  static constexpr size_t kMostRowPlayers = 32;
  void add_up_row(size_t target, const uint32_t* row_codes, double* totals) const;
  // Writes the table of a split from the patterns of its leaves.
  void tabulate(const Split& split, float* table) const;
  // Writes the masks [slot, word, lane] of a split's children. The root's must be 0.
  void descend(const Split& split, const Block& block, uint32_t* masks) const;

  Isa isa;
  std::vector<std::vector<Split>> splits;  // for each target, tree by tree in preorder
  std::vector<Patterns> patterns;          // for each leaf of the forest
  std::vector<float> tables;
  std::vector<uint32_t> pair_accounts;
  // The most that any tree has. No leaf has more than `pattern_count`.
  size_t slot_count = 2, path_players = 1, pattern_count = 1;
  size_t untabled_patterns = 0;  // how many a row meets, in all
};

}  // namespace ortcy::shap
