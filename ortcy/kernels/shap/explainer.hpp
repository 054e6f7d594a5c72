// Path-dependent Shapley values of a forest's margins, in the columns that a caller asks for.
#pragma once

#include "common/isa.hpp"
#include "shap/program.hpp"

namespace ortcy::shap {

// The sum of a target's leaves, times a factor, plus an addend.
struct Margin {
  uint32_t target;
  double factor, addend;
};

// A column of the result gets this part of a player's value.
struct Portion {
  uint32_t player, column;
  double part;
};

class Explainer {
 public:
  // Every index must be in range. A margin's result has `columns` values, and then its bias.
  Explainer(Program program, std::vector<Margin> margins, std::vector<Portion> portions,
            size_t columns, Isa isa);

  // How many rows to hand to one call of `explain`, or to one thread.
  size_t block_rows() const;

  // Reads `count` rows that lie `stride` elements apart, and
  // writes [count, margins, columns + 1] values. Their bits depend on neither `count` nor the
  // instruction set. Safe from many threads.
  template <class T>
  void explain(const T* rows, size_t stride, size_t count, double* results) const;

 private:
  bool is_worth_a_tile(size_t count) const;
  void explain_codes(const uint32_t* codes, size_t lanes, size_t count, double* results) const;
  void add_up(const Target& target, const uint32_t* codes, size_t lanes, double* totals) const;

  Program program_;
  std::vector<Margin> margins_;
  std::vector<Portion> portions_;
  size_t width_;
  Isa isa_;
};

}  // namespace ortcy::shap
