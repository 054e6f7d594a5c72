// What the leaves add to the scores. Each leaf has a payload: one word that is its weight, or says
// where its weights are. A method only finds the payloads of a row's leaves, and hands them here.
#pragma once

#include <algorithm>

#include "trees/engine.hpp"
#include "trees/engine/splits.hpp"

namespace ortcy::trees {

template <class T>
class Leaves {
 public:
  using Payload = KeyOf<T>;
  static constexpr size_t kMaxTreesAtOnce = 64;

  // Fills `payloads` with one entry for each leaf of `forest`.
  Leaves(const Forest<T>& forest, const Splits<T>& splits, Aggregate aggregate, Isa isa,
         std::vector<Payload>& payloads);

  size_t target_count() const { return target_count_; }

  // True if each tree adds to one target, as in boosting. A payload is then the weight's own bits.
  bool scalar() const { return layout_ == Layout::Scalar; }
  size_t target_of(size_t tree) const { return tree_targets_[tree]; }

  void reset(T* scores, size_t rows) const { std::fill_n(scores, rows * target_count_, neutral_); }

  // The leaves of consecutive trees, whose payloads lie `stride` apart, for consecutive rows.
  void add_trees(size_t first_tree, size_t trees, const Payload* payloads, size_t stride,
                 size_t rows, T* scores) const;

  // One row's leaves, for consecutive trees. `payloads` is anything with an operator[].
  template <class Payloads>
  ORTCY_INLINE void add_row(size_t first_tree, const Payloads& payloads, size_t trees,
                            T* scores) const {
    if (!scalar()) {
      Payload copies[kMaxTreesAtOnce];
      for (size_t i = 0; i < trees; ++i) copies[i] = payloads[i];
      add_trees(first_tree, trees, copies, 1, 1, scores);
    } else if (target_count_ > 1) {
      const int32_t* targets = &tree_targets_[first_tree];
      for (size_t i = 0; i < trees; ++i) scores[targets[i]] += bit_cast<T>(payloads[i]);
    } else {
      T sum = *scores;
#pragma GCC unroll 8
      for (size_t i = 0; i < trees; ++i) sum += bit_cast<T>(payloads[i]);
      *scores = sum;
    }
  }

 private:
  // A Dense payload indexes `dense_`, and a Sparse one `entries_`.
  enum class Layout { Scalar, Dense, Sparse };
  struct Entry {
    T weight;
    uint32_t target : 31;
    uint32_t last : 1;
  };

  void gather_entries(const Forest<T>& forest, std::vector<Payload>& payloads);
  bool find_tree_targets(const Splits<T>& splits, const std::vector<Payload>& payloads);
  void spread_entries(std::vector<Payload>& payloads);

  Layout layout_ = Layout::Sparse;
  Aggregate aggregate_;
  Isa isa_;
  T neutral_;
  size_t target_count_;
  std::vector<int32_t> tree_targets_;
  std::vector<T> dense_;
  std::vector<Entry> entries_;
};

}  // namespace ortcy::trees
