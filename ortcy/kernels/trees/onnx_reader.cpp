#include "trees/onnx_reader.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "common/refuse.hpp"

namespace ortcy::trees {

static const std::vector<double> kNoReals;

Attributes::Integers Attributes::integers(const std::string& name) const {
  const auto found = integers_.find(name);
  return found == integers_.end() ? Integers{} : found->second;
}

int64_t Attributes::integer(const std::string& name, int64_t fallback) const {
  const Integers values = integers(name);
  if (values.size > 1) refuse(name, " must be one integer, not a list");
  return values.size ? values[0] : fallback;
}

std::string_view Attributes::text(const std::string& name, std::string_view fallback) const {
  const auto found = texts_.find(name);
  return found == texts_.end() ? fallback : found->second;
}

const std::vector<double>& Attributes::reals(const std::string& name) const {
  const auto find = [&](const std::string& key) -> const std::vector<double>& {
    const auto found = reals_.find(key);
    return found == reals_.end() ? kNoReals : found->second;
  };
  const auto &list = find(name), &tensor = find(name + "_as_tensor");
  if (!list.empty() && !tensor.empty()) refuse("both ", name, " and ", name, "_as_tensor are set");
  return list.empty() ? tensor : list;
}

namespace {

using Integers = Attributes::Integers;
constexpr int64_t kMaxIndex = std::numeric_limits<int32_t>::max();
constexpr uint8_t kLeaf = 0xFF;

// Reads lists that must be as long as the first.
class Columns {
 public:
  Columns(const Attributes& attributes, std::string first)
      : first(attributes.integers(first)), attributes_(attributes), name_(std::move(first)) {
    check_entry_count(name_, size());
  }
  size_t size() const { return first.size; }
  void check(const std::string& name, size_t length) const {
    if (length != size()) refuse(name, " has ", length, " entries, but ", name_, " has ", size());
  }
  Integers integers(const std::string& name) const {
    check(name, attributes_.integers(name).size);
    return attributes_.integers(name);
  }
  const std::vector<double>& reals(const std::string& name) const {
    check(name, attributes_.reals(name).size());
    return attributes_.reals(name);
  }

  const Integers first;

 private:
  const Attributes& attributes_;
  std::string name_;
};

std::vector<uint8_t> parse_modes(std::string_view text) {
  static constexpr std::string_view kPrefix = "BRANCH_";
  static constexpr std::string_view kNames[] = {"LEQ", "LT", "GTE", "GT", "EQ", "NEQ"};
  std::vector<uint8_t> modes;
  for (size_t begin = 0; !text.empty() && begin <= text.size();) {
    const size_t end = std::min(text.find(',', begin), text.size());
    const std::string_view word = text.substr(begin, end - begin);
    begin = end + 1;
    if (word == "LEAF" || word == "F") {
      modes.push_back(kLeaf);
      continue;
    }
    const size_t skipped = word.substr(0, kPrefix.size()) == kPrefix ? kPrefix.size() : 0;
    const auto* name = std::find(std::begin(kNames), std::end(kNames), word.substr(skipped));
    if (name == std::end(kNames))
      refuse("nodes_modes[", modes.size(), "] is '", word.substr(0, 40),
             "', but it must be LEAF or BRANCH_ followed by LEQ, LT, GTE, GT, EQ or NEQ");
    modes.push_back(uint8_t(name - kNames));
  }
  return modes;
}

// Finds a node by its tree id and node id. Converters number each tree's nodes from 0, and
// those ids are looked up in a table; any others go to a map.
class NodeIndex {
 public:
  NodeIndex(Integers trees, Integers ids) : table_(trees.size, -1) {
    for (size_t begin = 0, end = 0; begin < trees.size; begin = end) {
      while (end < trees.size && trees[end] == trees[begin]) ++end;
      ranges_.insert({trees[begin], {begin, end - begin}});
    }
    for (size_t i = 0; i < trees.size; ++i) {
      int32_t* slot = table_slot(trees[i], ids[i]);
      if (!slot) slot = &others_.insert({{trees[i], ids[i]}, -1}).first->second;
      if (*slot >= 0) refuse("tree ", trees[i], " has two nodes with id ", ids[i]);
      *slot = int32_t(i);
    }
  }

  // The node's position in the attributes, or -1.
  int32_t find(int64_t tree, int64_t id) {
    if (const int32_t* slot = table_slot(tree, id)) return *slot;
    const auto found = others_.find({tree, id});
    return found == others_.end() ? -1 : found->second;
  }

 private:
  struct Range {
    size_t begin, size;
  };

  int32_t* table_slot(int64_t tree, int64_t id) {
    if (latest_ == ranges_.end() || latest_->first != tree) latest_ = ranges_.find(tree);
    if (latest_ == ranges_.end() || uint64_t(id) >= latest_->second.size) return nullptr;
    return &table_[latest_->second.begin + size_t(id)];
  }

  std::vector<int32_t> table_;
  std::map<int64_t, Range> ranges_;
  std::map<int64_t, Range>::const_iterator latest_ = ranges_.end();
  std::map<std::pair<int64_t, int64_t>, int32_t> others_;
};

void add_branch(Forest<double>& forest, size_t position, int64_t feature, uint8_t mode,
                double threshold, Integers missing_flags) {
  if (feature < 0 || feature >= kMaxIndex)
    refuse("nodes_featureids[", position, "] is ", feature, ", which is out of range");
  const bool missing_goes_true = position < missing_flags.size && missing_flags[position] == 1;
  forest.features.push_back(int32_t(feature));
  forest.modes.push_back(mode | (missing_goes_true ? kMissingGoesTrue : 0));
  forest.thresholds.push_back(threshold);
}

int32_t checked_target(const std::string& name, Integers targets, size_t i, int32_t count) {
  if (targets[i] < 0 || targets[i] >= count)
    refuse(name, "[", i, "] is ", targets[i], ", but it must be from 0 to ", count - 1);
  return int32_t(targets[i]);
}

// Whether two subtrees are copies of each other. Each step spends one of `budget`.
bool same_subtrees(const Forest<double>& forest, Link first, Link second, size_t& budget) {
  std::vector<std::pair<Link, Link>> pending{{first, second}};
  const auto first_weight = [&](Link leaf) {
    const uint32_t* bounds = &forest.leaf_offsets[~leaf];
    return bounds[0] == bounds[1] ? 0 : forest.leaf_weights[bounds[0]];
  };
  while (!pending.empty()) {
    const auto [a, b] = pending.back();
    pending.pop_back();
    if (a == b) continue;
    if ((a < 0) != (b < 0) || budget == 0) return false;
    --budget;
    if (a < 0) {
      if (first_weight(a) != first_weight(b)) return false;
      continue;
    }
    if (forest.features[a] != forest.features[b] || forest.thresholds[a] != forest.thresholds[b] ||
        (forest.modes[a] & kModeMask) != (forest.modes[b] & kModeMask))
      return false;
    pending.push_back({forest.true_children[a], forest.true_children[b]});
    pending.push_back({forest.false_children[a], forest.false_children[b]});
  }
  return true;
}

// onnxruntime merges a chain of BRANCH_EQ nodes on small whole numbers into one test, which keeps
// only the first node's missing flag. The branches must be sorted.
void drop_merged_missing_flags(const Attributes& attributes, Forest<double>& forest) {
  const double largest = attributes.input_is_double || attributes.has_doubles() ? 64 : 32;
  const auto mergeable = [&](Link branch, uint8_t mode) {
    const double value = forest.thresholds[branch];
    return forest.modes[branch] == mode && value >= 1 && value <= largest &&
           value == std::floor(value);
  };
  size_t budget = 64 * forest.modes.size();
  for (Link at = 0; size_t(at) < forest.modes.size(); ++at) {
    const Link next = forest.false_children[at];
    if (mergeable(at, kEq) && next >= 0 && mergeable(next, kEq | kMissingGoesTrue) &&
        forest.features[at] == forest.features[next] &&
        same_subtrees(forest, forest.true_children[at], forest.true_children[next], budget))
      forest.modes[next] = kEq;
  }
}

// Groups the weights by leaf, in their order. A weight on a branch is ignored.
void read_weights(const Attributes& attributes, const std::string& prefix, NodeIndex& index,
                  const std::vector<Link>& links, size_t leaf_count, Forest<double>& forest) {
  const Columns weights(attributes, prefix + "_treeids");
  const std::string targets_name = prefix + "_ids";
  const Integers ids = weights.integers(prefix + "_nodeids");
  const Integers targets = weights.integers(targets_name);
  const std::vector<double>& values = weights.reals(prefix + "_weights");

  std::vector<Link> owners(weights.size());
  forest.leaf_offsets.assign(leaf_count + 1, 0);
  for (size_t i = 0; i < weights.size(); ++i) {
    checked_target(targets_name, targets, i, forest.target_count);
    const int32_t node = index.find(weights.first[i], ids[i]);
    if (node < 0)
      refuse(prefix, "_weights[", i, "] is for node ", ids[i], " of tree ", weights.first[i],
             ", which does not exist");
    owners[i] = links[node];
    if (owners[i] < 0) ++forest.leaf_offsets[~owners[i] + 1];
  }
  std::partial_sum(forest.leaf_offsets.begin(), forest.leaf_offsets.end(),
                   forest.leaf_offsets.begin());
  forest.leaf_targets.resize(forest.leaf_offsets.back());
  forest.leaf_weights.resize(forest.leaf_offsets.back());
  std::vector<uint32_t> next = forest.leaf_offsets;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (owners[i] >= 0) continue;
    const uint32_t slot = next[~owners[i]]++;
    forest.leaf_targets[slot] = int32_t(targets[i]);
    forest.leaf_weights[slot] = values[i];
  }
}

// With one target, onnxruntime uses only a leaf's first weight, and 0 for a leaf without any.
void keep_one_weight_a_leaf(Forest<double>& forest) {
  std::vector<uint32_t>& offsets = forest.leaf_offsets;
  std::vector<double> weights(offsets.size() - 1);
  for (size_t leaf = 0; leaf < weights.size(); ++leaf)
    if (offsets[leaf] < offsets[leaf + 1]) weights[leaf] = forest.leaf_weights[offsets[leaf]];
  std::iota(offsets.begin(), offsets.end(), 0);
  forest.leaf_targets.assign(weights.size(), 0);
  forest.leaf_weights = std::move(weights);
}

Ensemble read_classic(const Attributes& attributes, const std::string& prefix, int32_t targets) {
  const Columns nodes(attributes, "nodes_treeids");
  if (nodes.size() == 0) refuse("nodes_treeids is missing or empty");
  const Integers trees = nodes.first, ids = nodes.integers("nodes_nodeids");
  const Integers features = nodes.integers("nodes_featureids");
  const Integers true_ids = nodes.integers("nodes_truenodeids");
  const Integers false_ids = nodes.integers("nodes_falsenodeids");
  const Integers missing_flags = attributes.integers("nodes_missing_value_tracks_true");
  const std::vector<double>& thresholds = nodes.reals("nodes_values");
  const std::vector<uint8_t> modes = parse_modes(attributes.text("nodes_modes", ""));
  nodes.check("nodes_modes", modes.size());

  std::vector<Link> links(nodes.size());
  Link branch_count = 0, leaf_count = 0;
  for (size_t i = 0; i < nodes.size(); ++i)
    links[i] = modes[i] == kLeaf ? ~leaf_count++ : branch_count++;

  Ensemble ensemble;
  Forest<double>& forest = ensemble.forest;
  NodeIndex index(trees, ids);
  const auto child_of = [&](size_t i, int64_t id) {
    const int32_t child = index.find(trees[i], id);
    if (child < 0)
      refuse("node ", ids[i], " of tree ", trees[i], " has child ", id, ", which does not exist");
    return links[child];
  };
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (i == 0 || trees[i] != trees[i - 1]) forest.roots.push_back(links[i]);
    if (modes[i] == kLeaf) continue;
    add_branch(forest, i, features[i], modes[i], thresholds[i], missing_flags);
    forest.true_children.push_back(child_of(i, true_ids[i]));
    forest.false_children.push_back(child_of(i, false_ids[i]));
  }
  if (const Link on_cycle = sort_branches(forest); on_cycle >= 0) {
    const size_t i = size_t(std::find(links.begin(), links.end(), on_cycle) - links.begin());
    refuse("tree ", trees[i], " has a cycle through node ", ids[i]);
  }

  forest.target_count = targets;
  read_weights(attributes, prefix, index, links, size_t(leaf_count), forest);
  if (targets == 1) keep_one_weight_a_leaf(forest);
  ensemble.needs_double = attributes.has_doubles();
  drop_merged_missing_flags(attributes, forest);

  Rules& rules = ensemble.rules;
  rules.aggregation =
      parse_aggregation("aggregate_function", attributes.text("aggregate_function", "SUM"));
  rules.transform = parse_transform("post_transform", attributes.text("post_transform", "NONE"));
  rules.base_values = attributes.reals("base_values");
  return ensemble;
}

// onnxruntime applies no transform but PROBIT to an output of one column.
void skip_transform_of_lone_score(Rules& rules) {
  if (rules.transform != Transform::Probit) rules.transform = Transform::None;
}

Ensemble finish_regressor(Ensemble ensemble) {
  if (ensemble.forest.target_count == 1) skip_transform_of_lone_score(ensemble.rules);
  validate(ensemble);
  return ensemble;
}

Decision decision_for_two_labels(const Attributes& attributes) {
  const Integers ids = attributes.integers("class_ids");
  const std::vector<double>& weights = attributes.reals("class_weights");
  const size_t ones = size_t(std::count(ids.data, ids.data + ids.size, 1));
  if (ids.size == 0 || (ones != 0 && ones != ids.size)) return Decision::BothClasses;
  const bool mixed = std::any_of(weights.begin(), weights.end(), [](double w) { return w < 0; });
  return mixed ? Decision::Margin : Decision::Probability;
}

// Appends the next NaN-terminated set of `values`, and returns the mode that tests it.
uint8_t read_set(const std::vector<double>& values, size_t& next, Forest<double>& forest) {
  if (next >= values.size()) refuse("membership_values has fewer sets than BRANCH_MEMBER nodes");
  const size_t begin = next;
  bool small = true, whole = true;
  for (; next < values.size() && !std::isnan(values[next]); ++next) {
    small &= values[next] >= 0 && values[next] <= 30;
    whole &= values[next] == std::trunc(values[next]);
    forest.members.push_back(values[next]);
  }
  small &= next++ - begin <= 30;
  forest.set_offsets.push_back(uint32_t(forest.members.size()));
  // onnxruntime keeps any other set as integers, and converts the input to look it up.
  return small || !whole ? kMember : kMemberTruncated;
}

template <class Enum>
Enum numbered(const Attributes& attributes, const char* name, Enum fallback, Enum last) {
  const int64_t number = attributes.integer(name, int64_t(fallback));
  if (number < 0 || number > int64_t(last))
    refuse(name, " is ", number, ", but it must be from 0 to ", int(last));
  return Enum(number);
}

}  // namespace

Ensemble read_regressor(const Attributes& attributes) {
  const int32_t targets = checked_target_count(attributes.integer("n_targets", 1),
                                               attributes.integers("target_ids").size);
  return finish_regressor(read_classic(attributes, "target", targets));
}

Ensemble read_classifier(const Attributes& attributes) {
  const Integers labels = attributes.integers("classlabels_int64s");
  if (labels.size == 0) refuse("there are no class labels");
  const int32_t classes =
      checked_target_count(int64_t(labels.size), attributes.integers("class_ids").size);
  Ensemble ensemble = read_classic(attributes, "class", classes);
  Rules& rules = ensemble.rules;
  rules.decision = classes == 1   ? Decision::OneClass
                   : classes == 2 ? decision_for_two_labels(attributes)
                                  : Decision::Largest;
  rules.labels.assign(labels.data, labels.data + labels.size);
  // Here onnxruntime answers 0 or 1, whatever the labels are.
  if (classes == 1 || rules.decision == Decision::BothClasses) rules.labels = {0, 1};
  if (classes == 1 && rules.base_values.size() < 2) skip_transform_of_lone_score(rules);
  if (classes == 1 &&
      (rules.transform == Transform::Softmax || rules.transform == Transform::SoftmaxZero)) {
    // The score is then the first of softmax([-v, v]), which is the logistic of -2v.
    rules.transform = Transform::Logistic;
    for (auto* values : {&ensemble.forest.leaf_weights, &rules.base_values})
      for (double& value : *values) value *= 2;
  }
  validate(ensemble);
  return ensemble;
}

Ensemble read_tree_ensemble(const Attributes& attributes) {
  const Columns nodes(attributes, "nodes_featureids"), leaves(attributes, "leaf_targetids");
  const Integers modes = nodes.integers("nodes_modes");
  const Integers true_ids = nodes.integers("nodes_truenodeids");
  const Integers false_ids = nodes.integers("nodes_falsenodeids");
  const Integers true_leaves = nodes.integers("nodes_trueleafs");
  const Integers false_leaves = nodes.integers("nodes_falseleafs");
  const Integers missing_flags = attributes.integers("nodes_missing_value_tracks_true");
  const Integers roots = attributes.integers("tree_roots");
  const std::vector<double>& thresholds = nodes.reals("nodes_splits");
  const std::vector<double>& members = attributes.reals("membership_values");

  Ensemble ensemble;
  Forest<double>& forest = ensemble.forest;
  const auto link = [&](const char* name, Integers ids, size_t i, bool is_leaf) {
    const size_t count = is_leaf ? leaves.size() : nodes.size();
    if (uint64_t(ids[i]) >= count)
      refuse(name, "[", i, "] is ", ids[i], ", but there are ", count,
             is_leaf ? " leaves" : " nodes");
    return is_leaf ? ~Link(ids[i]) : Link(ids[i]);
  };
  size_t next_member = 0;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (modes[i] < 0 || modes[i] > kMember)
      refuse("nodes_modes[", i, "] is ", modes[i], ", but it must be from 0 to 6");
    const bool is_set = modes[i] == kMember;
    const uint8_t mode = is_set ? read_set(members, next_member, forest) : uint8_t(modes[i]);
    add_branch(forest, i, nodes.first[i], mode, is_set ? 0 : thresholds[i], missing_flags);
    forest.true_children.push_back(link("nodes_truenodeids", true_ids, i, true_leaves[i]));
    forest.false_children.push_back(link("nodes_falsenodeids", false_ids, i, false_leaves[i]));
  }
  for (size_t i = 0; i < roots.size; ++i) {
    const Link root = link("tree_roots", roots, i, false), child = forest.true_children[root];
    // This operator writes a tree of one leaf as a branch with that leaf on both sides.
    forest.roots.push_back(child < 0 && child == forest.false_children[root] ? child : root);
  }
  if (const Link on_cycle = sort_branches(forest); on_cycle >= 0)
    refuse("there is a cycle through node ", on_cycle);

  forest.target_count = checked_target_count(attributes.integer("n_targets", 0), leaves.size());
  forest.leaf_weights = leaves.reals("leaf_weights");
  for (size_t i = 0; i < leaves.size(); ++i) {
    forest.leaf_targets.push_back(
        checked_target("leaf_targetids", leaves.first, i, forest.target_count));
    forest.leaf_offsets.push_back(uint32_t(i + 1));
  }
  ensemble.needs_double = attributes.has_doubles();
  drop_merged_missing_flags(attributes, forest);
  Rules& rules = ensemble.rules;
  rules.aggregation =
      numbered(attributes, "aggregate_function", Aggregation::Sum, Aggregation::Max);
  rules.transform = numbered(attributes, "post_transform", Transform::None, Transform::Probit);
  return finish_regressor(std::move(ensemble));
}

}  // namespace ortcy::trees
