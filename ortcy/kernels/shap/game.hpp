// A way to value the coalitions of a forest's players, prepared to give their Shapley values.
#pragma once

#include <array>
#include <unordered_map>

#include "shap/codes.hpp"

namespace ortcy::shap {

// What a game computes for each row. Each number is added up in an *account*: first there is one
// for each player's Shapley value, and then one for each pair's interaction index.
class Accounts {
 public:
  // `players` has the player of each feature.
  Accounts(const std::vector<uint32_t>& players, bool has_pairs);

  bool has_pairs() const { return has_pairs_; }
  size_t player_count() const { return player_count_; }
  size_t size() const { return player_count_ + pairs_.size(); }
  const std::vector<std::array<uint32_t, 2>>& pairs() const { return pairs_; }

  // Opens the account at the first call. Only players that meet on a path need one.
  uint32_t of_pair(uint32_t first, uint32_t second);

 private:
  bool has_pairs_;
  size_t player_count_ = 0, requests_ = 0;
  std::vector<std::array<uint32_t, 2>> pairs_;
  std::unordered_map<uint64_t, uint32_t> indices_;
};

// A table's entries are read four values at a time, so this many more must follow its last.
inline constexpr size_t kTablePadding = 3;

// Some rows, with one in each lane. Both lists are aligned to a cache line.
struct Block {
  size_t lanes;
  const uint32_t* codes;  // [source, lane]
  const float* weights;   // [background row, lane], if the game takes weights
};

class Game {
 public:
  virtual ~Game() = default;

  // How many rows it best takes at once.
  virtual size_t block_rows() const = 0;
  // The lanes of a block for `count` rows. If they are fewer, the rows take several blocks.
  virtual size_t lanes_for(size_t count) const = 0;
  // Adds to `totals`, which is [account, lane]. A lane's bits depend on neither the other lanes,
  // their number nor the instruction set. Safe from many threads.
  virtual void add_up(size_t target, const Block& block, double* totals) const = 0;

  Accounts accounts;
  Codes codes;
  std::vector<double> means;  // of each target, when no player is known
  size_t feature_count;
  size_t weight_count = 0;  // for each row and margin

 protected:
  Game(const std::vector<uint32_t>& players, bool has_pairs, int32_t target_count)
      : accounts(players, has_pairs), means(size_t(target_count)), feature_count(players.size()) {}
};

}  // namespace ortcy::shap
