#include "trees/engine/leaves.hpp"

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

template <class T>
void add_dense(const T* weights, size_t count, T* scores) {
  typedef T Vector __attribute__((vector_size(16), aligned(sizeof(T)), may_alias));
  constexpr size_t kLanes = sizeof(Vector) / sizeof(T);
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes)
    *reinterpret_cast<Vector*>(scores + i) += *reinterpret_cast<const Vector*>(weights + i);
  for (size_t lane = 1; lane < kLanes && i < count; ++lane, ++i) scores[i] += weights[i];
}

}  // namespace

template <class T>
Leaves<T>::Leaves(const Forest<T>& forest, const Splits<T>& splits, Aggregate aggregate,
                  std::vector<Payload>& payloads)
    : aggregate_(aggregate),
      neutral_(neutral_element<T>(aggregate)),
      target_count_(forest.target_count) {
  gather_entries(forest, payloads);
  if (aggregate != Aggregate::Sum) return;
  const double per_leaf = double(entries_.size()) / double(payloads.size() + 1);
  const bool indexable = (payloads.size() + 1) * target_count_ < size_t(kHighestKey<T>);
  if (target_count_ <= kMaxScalarTargets && find_tree_targets(splits, payloads)) {
    layout_ = Layout::Scalar;
    for (Payload& payload : payloads) payload = bit_cast<Payload>(entries_[payload].weight);
  } else if (per_leaf > 1.25 && target_count_ < 8 * per_leaf && indexable) {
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
  dense_.resize(payloads.size() * target_count_);
  for (size_t leaf = 0; leaf < payloads.size(); ++leaf) {
    const Entry* entry = &entries_[payloads[leaf]];
    payloads[leaf] = static_cast<Payload>(leaf * target_count_);
    do dense_[payloads[leaf] + entry->target] += entry->weight;
    while (!entry++->last);
  }
}

template <class T>
void Leaves<T>::add_tree(size_t tree, const Payload* payloads, size_t rows, T* scores) const {
  if (!scalar()) return add_vectors(payloads, rows, scores, target_count_);
  scores += target_of(tree);
  for (size_t row = 0; row < rows; ++row) scores[row * target_count_] += bit_cast<T>(payloads[row]);
}

template <class T>
void Leaves<T>::add_vectors(const Payload* payloads, size_t count, T* scores, size_t step) const {
  const auto apply_entries = [&](auto combine) {
    for (size_t i = 0; i < count; ++i, scores += step) {
      const Entry* entry = &entries_[payloads[i]];
      do scores[entry->target] = combine(scores[entry->target], entry->weight);
      while (!entry++->last);
    }
  };
  if (layout_ == Layout::Dense) {
    const T* const dense = dense_.data();
    const size_t width = target_count_;
    for (size_t i = 0; i < count; ++i) add_dense(dense + payloads[i], width, scores + i * step);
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
