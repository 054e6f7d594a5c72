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

// Up to this many targets, even a single weight is added faster as a vector.
constexpr size_t kFewTargets = 16;

template <class T>
struct DenseJob {
  const T* weights;
  const KeyOf<T>* payloads;
  size_t trees, stride, rows, width;
  T* scores;
};

#define ORTCY_PER_ISA "trees/engine/dense_leaves.inl"
#include "common/per_isa.hpp"

}  // namespace

template <class T>
Leaves<T>::Leaves(const Forest<T>& forest, const Splits<T>& splits, Aggregate aggregate, Isa isa,
                  std::vector<Payload>& payloads)
    : aggregate_(aggregate),
      isa_(isa),
      neutral_(neutral_element<T>(aggregate)),
      target_count_(forest.target_count) {
  gather_entries(forest, payloads);
  if (aggregate != Aggregate::Sum) return;
  const double per_leaf = double(entries_.size()) / double(payloads.size() + 1);
  const bool indexable = (payloads.size() + 1) * target_count_ < size_t(kHighestKey<T>);
  if (target_count_ <= kMaxScalarTargets && find_tree_targets(splits, payloads)) {
    layout_ = Layout::Scalar;
    for (Payload& payload : payloads) payload = bit_cast<Payload>(entries_[payload].weight);
  } else if (indexable && target_count_ > 1 &&
             (target_count_ <= kFewTargets || (per_leaf > 1.25 && target_count_ < 8 * per_leaf))) {
    layout_ = Layout::Dense;  // some wasted additions cost less than a loop of varying length
    spread_entries(payloads);
  } else {
    return;
  }
  entries_ = std::vector<Entry>();
}

template <class T>
void Leaves<T>::gather_entries(const Forest<T>& forest, std::vector<Payload>& payloads) {
  payloads.assign(forest.leaf_offsets.size() - 1, kNeutralEntry);
  entries_.push_back({neutral_, 0, true});
  for (size_t leaf = 0; leaf < payloads.size(); ++leaf) {
    const size_t first = entries_.size();
    for (size_t i = forest.leaf_offsets[leaf]; i < forest.leaf_offsets[leaf + 1]; ++i)
      if (forest.leaf_weights[i] != neutral_)
        entries_.push_back({forest.leaf_weights[i], uint32_t(forest.leaf_targets[i]), false});
    if (entries_.size() == first) continue;
    entries_.back().last = true;
    payloads[leaf] = static_cast<Payload>(first);
  }
}

template <class T>
bool Leaves<T>::find_tree_targets(const Splits<T>& splits, const std::vector<Payload>& payloads) {
  constexpr int32_t kNone = -1, kSeveral = -2;
  std::vector<int32_t> below;
  const auto target_below = [&](Link link) -> int32_t {
    if (link >= 0) return below[link];
    if (payloads[~link] == kNeutralEntry) return kNone;
    const Entry& entry = entries_[payloads[~link]];
    return entry.last ? int32_t(entry.target) : kSeveral;
  };
  for (const auto& split : splits.splits) {
    const int32_t low = target_below(split.low), high = target_below(split.high);
    below.push_back(low == kNone ? high : high == kNone || high == low ? low : kSeveral);
  }
  for (const Link root : splits.roots) {
    if (target_below(root) == kSeveral) return false;
    tree_targets_.push_back(std::max(target_below(root), 0));
  }
  return true;
}

template <class T>
void Leaves<T>::spread_entries(std::vector<Payload>& payloads) {
  // The leaves of an unpruned forest are mostly one and the same weight. Those share their vector.
  std::vector<std::pair<T, Payload>> latest(target_count_,
                                            {std::numeric_limits<T>::quiet_NaN(), 0});
  for (Payload& payload : payloads) {
    const Entry* entry = &entries_[payload];
    payload = static_cast<Payload>(dense_.size());
    if (entry->last) {
      auto& [weight, twin] = latest[entry->target];
      if (std::exchange(weight, entry->weight) == entry->weight) {
        payload = twin;
        continue;
      }
      twin = payload;
    }
    dense_.resize(dense_.size() + target_count_);
    do dense_[payload + entry->target] += entry->weight;
    while (!entry++->last);
  }
  dense_.shrink_to_fit();
}

template <class T>
void Leaves<T>::add_trees(size_t first_tree, size_t trees, const Payload* payloads, size_t stride,
                          size_t rows, T* scores) const {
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
      T* __restrict const column = scores + target_of(tree);
      for (size_t row = 0; row < rows; ++row) column[row * width] += bit_cast<T>(payloads[row]);
    }
  } else if (layout_ == Layout::Dense) {
    const DenseJob<T> job{dense_.data(), payloads, trees, stride, rows, width, scores};
    ORTCY_FOR_ISA(isa_, add_dense<T>)(job);
  } else if (aggregate_ == Aggregate::Sum) {
    apply_entries([](T score, T weight) { return score + weight; });
  } else if (aggregate_ == Aggregate::Min) {
    apply_entries([](T score, T weight) { return std::min(score, weight); });
  } else {
    apply_entries([](T score, T weight) { return std::max(score, weight); });
  }
}

template class Leaves<float>;
template class Leaves<double>;

}  // namespace ortcy::trees
