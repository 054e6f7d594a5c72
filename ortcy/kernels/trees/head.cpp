#include "trees/head.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "common/scratch.hpp"
#include "trees/transforms.hpp"

namespace ortcy::trees {
namespace {

constexpr int32_t kAlways = -1, kNever = -2, kSometimes = -3;

bool decides_a_pair(Decision decision) {
  return decision == Decision::Probability || decision == Decision::Margin ||
         decision == Decision::BothClasses;
}

// kAlways for a target that some tree has in every leaf, kNever for one that no leaf has.
std::vector<int32_t> classify_targets(const Forest<double>& forest) {
  std::vector<int32_t> classes(forest.target_count, kNever);
  for (const int32_t target : forest.leaf_targets) classes[target] = kSometimes;

  // A tree that shares a node with an earlier one is skipped, which keeps the time linear. At worst
  // a target then stays kSometimes, and gets a shadow that it does not need.
  std::vector<int32_t> owners(forest.features.size(), -1);
  std::vector<int32_t> leaf_owners(forest.leaf_offsets.size() - 1, -1);
  std::vector<uint32_t> streaks(forest.target_count, 0);  // leading leaves that have the target
  std::vector<Link> pending, leaves;
  size_t open = size_t(std::count(classes.begin(), classes.end(), kSometimes));
  for (int32_t tree = 0; open && size_t(tree) < forest.roots.size(); ++tree) {
    bool shared = false;
    leaves.clear();
    for (pending = {forest.roots[tree]}; !pending.empty();) {
      const Link at = pending.back();
      pending.pop_back();
      int32_t& owner = at < 0 ? leaf_owners[~at] : owners[at];
      shared |= owner >= 0 && owner != tree;
      if (owner >= 0) continue;
      owner = tree;
      if (at < 0)
        leaves.push_back(~at);
      else
        pending.insert(pending.end(), {forest.true_children[at], forest.false_children[at]});
    }
    if (shared) continue;
    const auto for_each_target = [&](size_t i, auto visit) {
      const uint32_t* bounds = &forest.leaf_offsets[leaves[i]];
      for (uint32_t k = bounds[0]; k < bounds[1]; ++k) visit(forest.leaf_targets[k]);
    };
    for (size_t i = 0; i < leaves.size(); ++i)
      for_each_target(i, [&](int32_t target) { streaks[target] += streaks[target] == i; });
    for_each_target(0, [&](int32_t target) {
      if (streaks[target] == leaves.size() && classes[target] != kAlways) {
        classes[target] = kAlways;
        --open;
      }
      streaks[target] = 0;
    });
  }
  return classes;
}

// Whether every row's largest sum is above 0, so that an untouched class cannot win.
template <class T>
bool some_sum_is_positive(const Forest<double>& forest) {
  for (size_t leaf = 0; leaf + 1 < forest.leaf_offsets.size(); ++leaf) {
    bool positive = false;
    for (uint32_t k = forest.leaf_offsets[leaf]; k < forest.leaf_offsets[leaf + 1]; ++k) {
      if (!(forest.leaf_weights[k] >= 0)) return false;
      positive |= forest.leaf_weights[k] >= std::numeric_limits<T>::min();
    }
    if (!positive) return false;
  }
  return true;
}

// Whether `target` gives another answer when it is untouched than when it sums to 0.
bool touch_matters(const Rules& rules, size_t target) {
  if (rules.decision == Decision::Largest) return rules.base_values.empty();
  if (rules.decision != Decision::None) return decides_a_pair(rules.decision);
  if (rules.aggregation == Aggregation::Min || rules.aggregation == Aggregation::Max) return true;
  return !rules.base_values.empty() && rules.base_values[target] != 0;
}

void add_shadows(Forest<double>& forest, const std::vector<int32_t>& witnesses) {
  std::vector<uint32_t> offsets{0};
  std::vector<int32_t> targets;
  std::vector<double> weights;
  const auto add = [&](int32_t target, double weight) {
    targets.push_back(target);
    weights.push_back(weight);
  };
  for (size_t leaf = 0; leaf + 1 < forest.leaf_offsets.size(); ++leaf) {
    for (uint32_t k = forest.leaf_offsets[leaf]; k < forest.leaf_offsets[leaf + 1]; ++k) {
      const int32_t target = forest.leaf_targets[k];
      add(target, forest.leaf_weights[k]);
      if (witnesses[target] >= 0) add(witnesses[target], 1);
    }
    offsets.push_back(uint32_t(targets.size()));
  }
  forest.leaf_offsets = std::move(offsets);
  forest.leaf_targets = std::move(targets);
  forest.leaf_weights = std::move(weights);
}

template <class From, class To>
void copy_rows(const From* from, size_t stride, size_t rows, size_t columns, To* to) {
  if (stride == columns) {
    for (size_t i = 0; i < rows * columns; ++i) to[i] = To(from[i]);
    return;
  }
  for (size_t row = 0; row < rows; ++row)
    for (size_t j = 0; j < columns; ++j) to[row * columns + j] = To(from[row * stride + j]);
}

template <class From>
void write_scores(const From* from, size_t stride, size_t rows, size_t columns, Answers answers) {
  if (answers.floats)
    copy_rows(from, stride, rows, columns, answers.floats);
  else
    copy_rows(from, stride, rows, columns, answers.doubles);
}

}  // namespace

template <class T>
Head<T>::Head(const Rules& rules, Forest<double>& forest, Isa isa)
    : rules_(rules),
      isa_(isa),
      aggregate_(rules.aggregation == Aggregation::Min   ? Aggregate::Min
                 : rules.aggregation == Aggregation::Max ? Aggregate::Max
                                                         : Aggregate::Sum),
      untouched_sum_(aggregate_ == Aggregate::Sum   ? 0
                     : aggregate_ == Aggregate::Min ? std::numeric_limits<T>::infinity()
                                                    : -std::numeric_limits<T>::infinity()),
      tree_count_(T(forest.roots.size())),
      columns_(size_t(forest.target_count)),
      bases_(rules.base_values.begin(), rules.base_values.end()),
      witnesses_(columns_, kAlways) {
  size_t target = 0;
  while (target < columns_ && !touch_matters(rules, target)) ++target;
  if (target < columns_) witnesses_ = classify_targets(forest);
  const bool has_winner = rules.decision == Decision::Largest && some_sum_is_positive<T>(forest);
  if (decides_a_pair(rules.decision) && witnesses_[1] == kNever) forest.target_count = 1;
  const int32_t first_shadow = forest.target_count;
  for (target = 0; target < columns_; ++target) {
    int32_t& witness = witnesses_[target];
    if (has_winner || !touch_matters(rules, target)) witness = kAlways;
    if (witness == kSometimes) witness = forest.target_count++;
  }
  all_touched_ = size_t(std::count(witnesses_.begin(), witnesses_.end(), kAlways)) == columns_;
  sums_per_row_ = size_t(forest.target_count);
  if (forest.target_count > first_shadow) add_shadows(forest, witnesses_);
}

template <class T>
bool Head<T>::touched(const T* row, size_t target) const {
  const int32_t witness = witnesses_[target];
  return witness >= 0 ? row[witness] != untouched_sum_ : witness == kAlways;
}

template <class T>
void Head<T>::add_bases(T* sums, size_t rows) const {
  const size_t stride = sums_per_row_;
  for (size_t target = 0; target < columns_; ++target) {
    T* const column = sums + target;
    if (rules_.aggregation == Aggregation::Average)
      for (size_t row = 0; row < rows; ++row) column[row * stride] /= tree_count_;
    if (!bases_.empty())
      for (size_t row = 0; row < rows; ++row) column[row * stride] += bases_[target];
    if (witnesses_[target] != kAlways)
      for (size_t row = 0; row < rows; ++row)
        if (!touched(sums + row * stride, target)) column[row * stride] = 0;
  }
}

template <class T>
void Head<T>::choose_largest(const T* sums, size_t rows, int64_t* labels) const {
  for (size_t row = 0; row < rows; ++row, sums += sums_per_row_) {
    size_t best = 0;
    while (!all_touched_ && best + 1 < columns_ && !touched(sums, best)) ++best;
    if (!all_touched_ && !touched(sums, best)) best = 0;
    T largest = sums[best];
    for (size_t j = best + 1; j < columns_; ++j) {
      if (!all_touched_ && !touched(sums, j)) continue;
      best += (j - best) & -size_t(sums[j] > largest);  // a branch here would be unpredictable
      largest = sums[j] > largest ? sums[j] : largest;
    }
    labels[row] = rules_.labels[best];
  }
}

template <class T>
void Head<T>::choose_by_sign(T* sums, size_t rows, int64_t* labels) const {
  for (size_t row = 0; row < rows; ++row) {
    if (rules_.decision == Decision::Outlier) {
      const float depth = float(sums[row]) / rules_.outlier_scale;
      sums[row] = rules_.outlier_offset - std::pow(2.0f, -depth);
      labels[row] = rules_.labels[!(sums[row] < 0)];
    } else {
      const T value = bases_.empty() ? sums[row] : sums[row] + bases_.back();
      sums[row] = bases_.size() == 2 ? -value : value;
      labels[row] = rules_.labels[value > 0];
    }
  }
}

// Decides between two classes; FORMAT.md has the table of cases. A row has a "lone" score
// when the second class is untouched and has no base value of its own.
template <class T>
void Head<T>::finish_pairs(const T* sums, size_t rows, Answers answers) const {
  const Transform transform = rules_.transform;
  const bool is_probability = rules_.decision == Decision::Probability;
  const bool has_lone_scores =
      bases_.size() < 2 && (rules_.decision != Decision::BothClasses || bases_.empty());
  const bool complements =
      transform == Transform::Probit || (is_probability && transform != Transform::Logistic);
  const bool skips_lone_scores =
      has_lone_scores && (transform == Transform::Softmax || transform == Transform::SoftmaxZero);
  const T cut = is_probability ? T(0.5) : T(0), base = bases_.empty() ? 0 : bases_[0];

  T* const pairs = thread_scratch<Head, T>(2 * rows);
  for (size_t row = 0; row < rows; ++row) {
    const T* const at = sums + row * sums_per_row_;
    T first = touched(at, 0) ? at[0] + base : 0, second = 0, decisive = first;
    if (touched(at, 1)) {
      decisive = second = bases_.size() == 2 ? at[0] + bases_[1] : at[1];
      if (bases_.size() == 2 && touched(at, 0)) first = -second;
    } else if (has_lone_scores) {
      second = first;
      first = complements ? 1 - second : -second;
    }
    pairs[2 * row] = first;
    pairs[2 * row + 1] = second;
    answers.labels[row] = rules_.labels[decisive > cut];
  }
  emit(pairs, 2, rows, transform, answers);
  for (size_t row = 0; skips_lone_scores && row < rows; ++row)
    if (!touched(sums + row * sums_per_row_, 1))
      write_scores(pairs + 2 * row, 2, 1, 2, answers.from_row(row, 2));
}

template <class T>
void Head<T>::emit(const T* raw, size_t stride, size_t rows, Transform transform,
                   Answers answers) const {
  if (transform == Transform::None) return write_scores(raw, stride, rows, columns_, answers);
  float* const scores = thread_scratch<Transform, float>(rows * columns_ + kTransformPadding);
  copy_rows(raw, stride, rows, columns_, scores);
  apply_transform(transform, isa_, scores, rows, columns_);
  write_scores(scores, columns_, rows, columns_, answers);
}

template <class T>
void Head<T>::finish(T* sums, size_t rows, Answers answers) const {
  if (decides_a_pair(rules_.decision)) return finish_pairs(sums, rows, answers);
  if (rules_.decision == Decision::OneClass || rules_.decision == Decision::Outlier)
    choose_by_sign(sums, rows, answers.labels);
  else
    add_bases(sums, rows);
  if (rules_.decision == Decision::Largest) choose_largest(sums, rows, answers.labels);
  emit(sums, sums_per_row_, rows, rules_.transform, answers);
}

template class Head<float>;
template class Head<double>;

namespace {

template <class T>
void answer_leaves_in(const Ensemble& ensemble, Answers answers) {
  Forest<double> forest = ensemble.forest;
  const Head<T> head(ensemble.rules, forest, Isa::Portable);
  const size_t leaves = forest.leaf_offsets.size() - 1;
  std::vector<T> sums(leaves * head.sums_per_row());
  for (size_t leaf = 0; leaf < leaves; ++leaf)
    for (uint32_t k = forest.leaf_offsets[leaf]; k < forest.leaf_offsets[leaf + 1]; ++k)
      sums[leaf * head.sums_per_row() + forest.leaf_targets[k]] += T(forest.leaf_weights[k]);
  head.finish(sums.data(), leaves, answers);
}

}  // namespace

void answer_each_leaf(const Ensemble& ensemble, bool in_double, Answers answers) {
  (in_double ? answer_leaves_in<double> : answer_leaves_in<float>)(ensemble, answers);
}

}  // namespace ortcy::trees
