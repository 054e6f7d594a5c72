// What the leaves add to the scores. Each leaf has a payload: one word that is its weight, or says
// where its weights are. A method only finds the payloads of a row's leaves, and hands them here.
#pragma once

#include <algorithm>

#include "trees/engine.hpp"
#include "trees/engine/splits.hpp"

namespace ortcy::trees {

template <class T, class S = T>
class Leaves {
 public:
  using Payload = KeyOf<T>;
  static constexpr size_t kMaxTreesAtOnce = 64;

  // Fills `payloads` with one entry for each leaf of `forest`.
  Leaves(const Forest<T, S>& forest, const Splits<T>& splits, Aggregate aggregate, Isa isa,
         std::vector<Payload>& payloads);

  size_t target_count() const { return target_count_; }

  // True if each tree adds to one target, as in boosting. A payload then stands for one weight.
  bool scalar() const { return layout_ == Layout::Scalar; }
  size_t target_of(size_t tree) const { return tree_targets_[tree]; }
  // The payload of a scalar leaf that weighs NaN.
  Payload nan_payload() const;
  // True if the leaves have a weight for each of two targets, as in a forest of two classes.
  bool paired() const { return layout_ == Layout::Dense && target_count_ == 2; }
  // Empties a table of payloads of scalar or paired leaves, and returns their weights.
  std::vector<S> take_weights(std::vector<Payload>& payloads) const;

  void reset(S* scores, size_t rows) const { std::fill_n(scores, rows * target_count_, neutral_); }

  // The leaves of consecutive trees, whose payloads lie `stride` apart, for consecutive rows.
  void add_trees(size_t first_tree, size_t trees, const Payload* payloads, size_t stride,
                 size_t rows, S* scores) const;

  // One row's leaves, for consecutive trees. `payloads` is anything with an operator[].
  template <class Payloads>
  ORTCY_INLINE void add_row(size_t first_tree, Payloads payloads, size_t trees, S* scores) const {
    if (scalar())
      return add_weights(first_tree, WeightsOf<Payloads>{payloads, weights_.data()}, trees, scores);
    if (paired()) {
      typedef S Pair __attribute__((vector_size(2 * sizeof(S)), aligned(sizeof(S)), may_alias));
      const S* const weights = weights_.data();
      Pair sums = *reinterpret_cast<Pair*>(scores);
#pragma GCC unroll 8
      for (size_t i = 0; i < trees; ++i)
        sums += *reinterpret_cast<const Pair*>(weights + payloads[i]);
      *reinterpret_cast<Pair*>(scores) = sums;
      return;
    }
    Payload copies[kMaxTreesAtOnce];
    for (size_t i = 0; i < trees; ++i) copies[i] = payloads[i];
    add_trees(first_tree, trees, copies, 1, 1, scores);
  }

  // The same for scalar leaves whose weights are at hand.
  template <class Weights>
  ORTCY_INLINE void add_weights(size_t first_tree, const Weights& weights, size_t trees,
                                S* scores) const {
    if (target_count_ > 1) {
      const int32_t* targets = &tree_targets_[first_tree];
      for (size_t i = 0; i < trees; ++i) scores[targets[i]] += weights[i];
    } else {
      S sum = *scores;
#pragma GCC unroll 8
      for (size_t i = 0; i < trees; ++i) sum += weights[i];
      *scores = sum;
    }
  }

 private:
  // A Scalar payload is the weight's own bits, if it has room for them.
  static constexpr bool kHoldsWeight = sizeof(Payload) == sizeof(S);

  template <class Payloads>
  struct WeightsOf {
    Payloads payloads;
    const S* weights;

    ORTCY_INLINE S operator[](size_t i) const {
      if constexpr (kHoldsWeight)
        return bit_cast<S>(payloads[i]);
      else
        return weights[payloads[i]];
    }
  };

  // A Sparse payload indexes `entries_`, and any other that holds no weight indexes `weights_`.
  enum class Layout { Scalar, Dense, Sparse };
  struct Entry {
    S weight;
    uint32_t target : 31;
    uint32_t last : 1;
  };

  void gather_entries(const Forest<T, S>& forest, std::vector<Payload>& payloads);
  bool find_tree_targets(const Forest<T, S>& forest, const Splits<T>& splits);
  void keep_scalars(const Forest<T, S>& forest, std::vector<Payload>& payloads);
  void spread_entries(std::vector<Payload>& payloads);

  Layout layout_ = Layout::Sparse;
  Aggregate aggregate_;
  Isa isa_;
  S neutral_;
  size_t target_count_;
  std::vector<int32_t> tree_targets_;
  std::vector<S> weights_;
  std::vector<Entry> entries_;
};

}  // namespace ortcy::trees
