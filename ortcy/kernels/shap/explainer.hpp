// The Shapley values of a forest's margins, in the columns that a caller asks for.
#pragma once

#include <memory>

#include "shap/game.hpp"

namespace ortcy::shap {

// The sum of a target's leaves, times a factor, plus an addend.
struct Margin {
  uint32_t target;
  double factor, addend;
};

// A column of the result gets this part of a player's value.
struct Portion {
  uint32_t column;
  double part;
};

class Explainer {
 public:
  // Each player has a list of `portions`, and every index must be in range.
  Explainer(std::unique_ptr<const Game> game, std::vector<Margin> margins,
            std::vector<std::vector<Portion>> portions, size_t columns);

  // How many rows to hand to one call of `explain`, or to one thread.
  size_t block_rows() const { return game_->block_rows(); }
  size_t margin_count() const { return margins_.size(); }
  // A margin's result has a value for each column and then the bias; or for each pair of those.
  size_t margin_size() const { return game_->accounts.has_pairs() ? width_ * width_ : width_; }

  // A row has its features, and then its weights [margin, background row] if the game takes any.
  size_t row_size() const { return game_->feature_count + margins_.size() * game_->weight_count; }

  // Reads `count` rows that lie `stride` elements apart, and writes [count, margins, margin_size]
  // values. Safe from many threads.
  template <class T>
  void explain(const T* rows, size_t stride, size_t count, double* results) const;

 private:
  // Writes one margin of the first `count` lanes. `totals` is [account, lane].
  void write(const Margin& margin, const double* totals, size_t lanes, size_t count,
             double* values) const;
  // `totals` are those of one row's pairs, and lie `lanes` apart.
  void write_pairs(const Margin& margin, const double* totals, size_t lanes, double* values) const;

  std::unique_ptr<const Game> game_;
  std::vector<Margin> margins_;
  std::vector<std::vector<Portion>> portions_;
  size_t width_;
};

}  // namespace ortcy::shap
