#include "trees/engine/leaves.hpp"

#include <utility>

namespace ortcy::trees {
namespace {

// Bounds the scratch of the bit planes, which keep a block of sums for each scalar target.
constexpr size_t kMaxScalarTargets = 2048;
// The payload of a leaf that changes no score.
constexpr int kNeutralEntry = 0;

template <class T>
T neutral_element(Aggregate aggregate) {
  constexpr T far = std::numeric_limits<T>::infinity();
  return aggregate == Aggregate::Sum ? 0 : aggregate == Aggregate::Min ? far : -far;
}

// Lists weights, after a NaN. The leaves of unpruned trees repeat the training rows' targets, so a
// list without repeats may stay in the cache. The search for them ends if too many are new.
class WeightIndexer {
 public:
  explicit WeightIndexer(size_t count) : most_searched_(count / 8) { weights_.reserve(count + 2); }

  // `weight` is not -0, whose bits the table takes for an empty slot.
  int32_t index_of(double weight) {
    if (weights_.size() <= most_searched_) {
      const size_t index = seen_.add(bit_cast<int64_t>(weight));
      if (index < weights_.size()) return int32_t(index);
    }
    weights_.push_back(weight);
    return int32_t(weights_.size() - 1);
  }

  std::vector<double> finish() && {
    if (weights_.size() <= most_searched_) weights_.shrink_to_fit();
    return std::move(weights_);
  }

 private:
  size_t most_searched_;
  Categories<double> seen_{0, false};
  // The table starts with two entries, too.
  std::vector<double> weights_ = std::vector<double>(2, std::numeric_limits<double>::quiet_NaN());
};

// Up to this many targets, even a single weight is added faster as a vector.
constexpr size_t kFewTargets = 16;

template <class T, class Payload>
struct DenseJob {
  const T* weights;
  const Payload* payloads;
  size_t trees, stride, rows, width;
  T* scores;
};

#define ORTCY_PER_ISA "trees/engine/dense_leaves.inl"
#include "common/per_isa.hpp"

}  // namespace

template <class T, class S>
Leaves<T, S>::Leaves(const Forest<T, S>& forest, const Splits<T>& splits, Aggregate aggregate,
                     Isa isa, std::vector<Payload>& payloads)
    : aggregate_(aggregate),
      isa_(isa),
      neutral_(neutral_element<S>(aggregate)),
      target_count_(forest.target_count) {
  if (aggregate == Aggregate::Sum && target_count_ <= kMaxScalarTargets &&
      find_tree_targets(forest, splits)) {
    layout_ = Layout::Scalar;
    keep_scalars(forest, payloads);
    return;
  }
  gather_entries(forest, payloads);
  const double per_leaf = double(entries_.size()) / double(payloads.size() + 1);
  const bool indexable = (payloads.size() + 1) * target_count_ < size_t(kHighestKey<T>);
  if (aggregate == Aggregate::Sum && indexable && target_count_ > 1 &&
      (target_count_ <= kFewTargets || (per_leaf > 1.25 && target_count_ < 8 * per_leaf))) {
    layout_ = Layout::Dense;  // some wasted additions cost less than a loop of varying length
    spread_entries(payloads);
    entries_ = std::vector<Entry>();
  }
}

template <class T, class S>
void Leaves<T, S>::gather_entries(const Forest<T, S>& forest, std::vector<Payload>& payloads) {
  payloads.assign(forest.leaf_offsets.size() - 1, kNeutralEntry);
  const auto& weights = forest.leaf_weights;
  entries_.reserve(1 + weights.size() - std::count(weights.begin(), weights.end(), neutral_));
  entries_.push_back({neutral_, 0, true});
  for (size_t leaf = 0; leaf < payloads.size(); ++leaf) {
    const size_t first = entries_.size();
    for (size_t i = forest.leaf_offsets[leaf]; i < forest.leaf_offsets[leaf + 1]; ++i)
      if (weights[i] != neutral_)
        entries_.push_back({weights[i], uint32_t(forest.leaf_targets[i]), false});
    if (entries_.size() == first) continue;
    entries_.back().last = true;
    payloads[leaf] = static_cast<Payload>(first);
  }
}

template <class T, class S>
bool Leaves<T, S>::find_tree_targets(const Forest<T, S>& forest, const Splits<T>& splits) {
  constexpr int32_t kNone = -1, kSeveral = -2;
  const auto& offsets = forest.leaf_offsets;
  const auto has_several = [](uint32_t first, uint32_t end) { return end - first > 1; };
  if (target_count_ == 1 &&
      std::adjacent_find(offsets.begin(), offsets.end(), has_several) == offsets.end()) {
    tree_targets_.resize(splits.roots.size());
    return true;
  }
  std::vector<int32_t> below;
  const auto target_below = [&](Link link) {
    if (link >= 0) return below[link];
    int32_t target = kNone;
    for (size_t i = offsets[~link]; i < offsets[~link + 1] && target != kSeveral; ++i)
      if (forest.leaf_weights[i] != 0) target = target == kNone ? forest.leaf_targets[i] : kSeveral;
    return target;
  };
  for (const auto& split : splits.splits) {
    const int32_t low = target_below(split.low), high = target_below(split.high);
    below.push_back(low == kNone ? high : high == kNone || high == low ? low : kSeveral);
    if (below.back() == kSeveral) return false;
  }
  for (const Link root : splits.roots) {
    if (target_below(root) == kSeveral) return false;
    tree_targets_.push_back(std::max(target_below(root), 0));
  }
  return true;
}

template <class T, class S>
void Leaves<T, S>::keep_scalars(const Forest<T, S>& forest, std::vector<Payload>& payloads) {
  payloads.resize(forest.leaf_offsets.size() - 1);
  WeightIndexer indexer(kHoldsWeight ? 0 : payloads.size());
  for (size_t leaf = 0; leaf < payloads.size(); ++leaf) {
    S weight = 0;
    for (size_t i = forest.leaf_offsets[leaf]; i < forest.leaf_offsets[leaf + 1]; ++i)
      if (forest.leaf_weights[i] != 0) weight = forest.leaf_weights[i];
    if constexpr (kHoldsWeight)
      payloads[leaf] = bit_cast<Payload>(weight);
    else
      payloads[leaf] = indexer.index_of(weight);
  }
  if constexpr (!kHoldsWeight) weights_ = std::move(indexer).finish();
}

template <class T, class S>
KeyOf<T> Leaves<T, S>::nan_payload() const {
  return kHoldsWeight ? bit_cast<Payload>(std::numeric_limits<T>::quiet_NaN()) : 0;
}

template <class T, class S>
std::vector<S> Leaves<T, S>::take_weights(std::vector<Payload>& payloads) const {
  const std::vector<Payload> taken = std::exchange(payloads, {});
  const WeightsOf<const Payload*> weight_of{taken.data(), weights_.data()};
  std::vector<S> weights(taken.size() * (paired() ? 2 : 1));
  for (size_t i = 0; i < weights.size(); ++i)
    weights[i] = paired() ? weights_[taken[i / 2] + i % 2] : weight_of[i];
  return weights;
}

template <class T, class S>
void Leaves<T, S>::spread_entries(std::vector<Payload>& payloads) {
  // The leaves of an unpruned forest are mostly one and the same weight. Those share their vector.
  std::vector<std::pair<S, Payload>> latest(target_count_,
                                            {std::numeric_limits<S>::quiet_NaN(), 0});
  for (Payload& payload : payloads) {
    const Entry* entry = &entries_[payload];
    payload = static_cast<Payload>(weights_.size());
    if (entry->last) {
      auto& [weight, twin] = latest[entry->target];
      if (std::exchange(weight, entry->weight) == entry->weight) {
        payload = twin;
        continue;
      }
      twin = payload;
    }
    weights_.resize(weights_.size() + target_count_);
    do weights_[payload + entry->target] += entry->weight;
    while (!entry++->last);
  }
  weights_.shrink_to_fit();
}

template <class T, class S>
void Leaves<T, S>::add_trees(size_t first_tree, size_t trees, const Payload* payloads,
                             size_t stride, size_t rows, S* scores) const {
  const size_t width = target_count_;
  const auto apply_entries = [&](auto combine) {
    for (size_t row = 0; row < rows; ++row, scores += width) {
      for (size_t tree = 0; tree < trees; ++tree) {
        const Entry* entry = &entries_[payloads[tree * stride + row]];
        do scores[entry->target] = combine(scores[entry->target], entry->weight);
        while (!entry++->last);
      }
    }
  };
  if (scalar()) {
    for (size_t tree = first_tree; tree < first_tree + trees; ++tree, payloads += stride) {
      const WeightsOf<const Payload*> weights{payloads, weights_.data()};
      S* __restrict const column = scores + target_of(tree);
      for (size_t row = 0; row < rows; ++row) column[row * width] += weights[row];
    }
  } else if (layout_ == Layout::Dense) {
    const DenseJob<S, Payload> job{weights_.data(), payloads, trees, stride, rows, width, scores};
    ORTCY_FOR_ISA(isa_, add_dense<S, Payload>)(job);
  } else if (aggregate_ == Aggregate::Sum) {
    apply_entries([](S score, S weight) { return score + weight; });
  } else if (aggregate_ == Aggregate::Min) {
    apply_entries([](S score, S weight) { return std::min(score, weight); });
  } else {
    apply_entries([](S score, S weight) { return std::max(score, weight); });
  }
}

template class Leaves<float>;
template class Leaves<float, double>;
template class Leaves<double>;

}  // namespace ortcy::trees
