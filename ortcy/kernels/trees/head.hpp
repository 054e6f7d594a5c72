// The head of an ensemble: turns the engine's sums into scores and labels, by the ensemble's rules.
#pragma once

#include "trees/engine.hpp"
#include "trees/ensemble.hpp"

namespace ortcy::trees {

// Where the answers for some rows go. One of `floats` and `doubles` is set.
struct Answers {
  int64_t* labels = nullptr;  // null for a regressor
  float* floats = nullptr;
  double* doubles = nullptr;

  Answers from_row(size_t row, size_t columns) const {
    return {labels ? labels + row : nullptr, floats ? floats + row * columns : nullptr,
            doubles ? doubles + row * columns : nullptr};
  }
};

// A target is "touched" if one of a row's leaves has a weight for it, and several rules treat an
// untouched target differently from one that sums to 0. Where that depends on the row, the head
// adds a "shadow" target to the forest, with the weight 1 in the same leaves, and reads it there.
template <class T>
class Head {
 public:
  // Edits the valid `forest` into the one that the engine must score.
  Head(const Rules& rules, Forest<double>& forest, Isa isa);

  Aggregate aggregate() const { return aggregate_; }
  size_t columns() const { return columns_; }
  size_t sums_per_row() const { return sums_per_row_; }

  // `sums` holds `sums_per_row()` values for each row, and is overwritten.
  void finish(T* sums, size_t rows, Answers answers) const;

 private:
  bool touched(const T* row, size_t target) const;
  void add_bases(T* sums, size_t rows) const;
  void choose_largest(const T* sums, size_t rows, int64_t* labels) const;
  void choose_by_sign(T* sums, size_t rows, int64_t* labels) const;
  void finish_pairs(const T* sums, size_t rows, Answers answers) const;
  void emit(const T* raw, size_t stride, size_t rows, Transform transform, Answers answers) const;

  Rules rules_;
  Isa isa_;
  Aggregate aggregate_;
  T untouched_sum_;
  T tree_count_;
  size_t columns_, sums_per_row_;
  std::vector<T> bases_;
  std::vector<int32_t> witnesses_;  // for each target: its shadow, or kAlways or kNever touched
  bool all_touched_;
};

// The answers of one tree that sums or averages, as if a row had reached each leaf in turn.
void answer_each_leaf(const Ensemble& ensemble, bool in_double, Answers answers);

}  // namespace ortcy::trees
