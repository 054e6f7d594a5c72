#include "trees/ensemble.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "common/refuse.hpp"

namespace ortcy::trees {
namespace {

constexpr const char* kAggregations[] = {"AVERAGE", "SUM", "MIN", "MAX"};
constexpr const char* kTransforms[] = {"NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"};
constexpr const char* kDecisions[] = {"NONE",         "LARGEST",   "PROBABILITY", "MARGIN",
                                      "BOTH_CLASSES", "ONE_CLASS", "OUTLIER"};

template <class Enum, size_t N>
Enum parse(const char* const (&names)[N], const char* attribute, std::string_view text) {
  std::string choices;
  for (size_t i = 0; i < N; ++i) {
    if (text == names[i]) return static_cast<Enum>(i);
    choices += (i ? ", " : "") + std::string(names[i]);
  }
  refuse(attribute, " is '", text.substr(0, 40), "', but it must be one of ", choices);
}

void check_offsets(const char* name, const std::vector<uint32_t>& offsets, size_t total) {
  if (offsets.empty() || offsets.front() != 0 || offsets.back() != total ||
      !std::is_sorted(offsets.begin(), offsets.end()))
    refuse(name, " must rise from 0 to ", total);
}

void validate_forest(const Forest<double>& forest) {
  const size_t branches = forest.features.size();
  if (forest.modes.size() != branches || forest.thresholds.size() != branches ||
      forest.true_children.size() != branches || forest.false_children.size() != branches)
    refuse("features, modes, thresholds, true_children and false_children differ in length");
  if (forest.leaf_targets.size() != forest.leaf_weights.size())
    refuse("leaf_targets and leaf_weights differ in length");
  check_offsets("leaf_offsets", forest.leaf_offsets, forest.leaf_weights.size());
  check_offsets("set_offsets", forest.set_offsets, forest.members.size());
  if (forest.roots.empty()) refuse("there is no tree");
  check_entry_count("the list of trees", forest.roots.size());
  check_entry_count("the list of set members", forest.members.size());

  const size_t leaves = forest.leaf_offsets.size() - 1;
  const auto exists = [&](Link link) { return size_t(link + int64_t(leaves)) < leaves + branches; };
  for (const Link root : forest.roots)
    if (!exists(root)) refuse("root ", root, " is out of range");
  size_t sets = 0;
  for (size_t i = 0; i < branches; ++i) {
    if (forest.features[i] < 0) refuse("branch ", i, " reads feature ", forest.features[i]);
    if (forest.modes[i] > (kModeMask | kMissingGoesTrue))
      refuse("branch ", i, " has the unknown mode ", int(forest.modes[i]));
    sets += has_set(forest.modes[i]);
    for (const Link child : {forest.true_children[i], forest.false_children[i]}) {
      if (!exists(child)) refuse("child ", child, " of branch ", i, " is out of range");
      if (uint32_t(child) <= i)  // which no leaf's link is
        refuse("branch ", i, " points back at branch ", child, ", which may form a cycle");
    }
  }
  if (sets + 1 != forest.set_offsets.size())
    refuse(sets, " branches need a set, but there are ", forest.set_offsets.size() - 1, " sets");
  for (const double member : forest.members)
    if (std::isnan(member)) refuse("a set holds NaN");
  for (const int32_t target : forest.leaf_targets)
    if (target < 0 || target >= forest.target_count)
      refuse("a weight is for target ", target, ", but there are ", forest.target_count);
}

void validate_rules(const Rules& rules, size_t targets) {
  const size_t bases = rules.base_values.size();
  const bool by_target = rules.decision == Decision::None || rules.decision == Decision::Largest;
  if (by_target && bases != 0 && bases != targets)
    refuse("base_values has ", bases, " entries; it must have none or ", targets);
  if (!by_target && bases > 2)
    refuse("base_values has ", bases, " entries; it must have at most 2");
  if (rules.decision == Decision::None) return;

  const char* decision = spelling(rules.decision);
  const bool one_score =
      rules.decision == Decision::OneClass || rules.decision == Decision::Outlier;
  if (!by_target && targets != (one_score ? 1u : 2u))
    refuse("decision ", decision, " cannot have ", targets, " targets");
  if (rules.labels.size() != (by_target ? targets : 2))
    refuse("decision ", decision, " cannot have ", rules.labels.size(), " labels");
  if (rules.aggregation != Aggregation::Sum)
    refuse("a classifier can only SUM its trees, not take their ", spelling(rules.aggregation));
  if (rules.decision == Decision::Outlier && (bases || rules.transform != Transform::None))
    refuse("decision OUTLIER takes neither base values nor a transform");
}

// Branches in depth-first postorder, false child first.
class Postorder {
 public:
  explicit Postorder(const Forest<double>& forest)
      : forest_(forest), states_(forest.features.size(), kNew) {}

  // Appends what is new below `start`. Returns a branch on a cycle, or -1.
  Link visit(Link start) {
    if (start < 0 || states_[start] != kNew) return -1;
    path_.push_back(start);
    while (!path_.empty()) {
      const Link at = path_.back();
      const uint8_t state = states_[at]++;
      if (state == kInTrue) {
        order.push_back(at);
        path_.pop_back();
        continue;
      }
      const Link child = (state == kNew ? forest_.false_children : forest_.true_children)[at];
      if (child < 0 || states_[child] == kDone) continue;
      if (states_[child] != kNew) return child;
      path_.push_back(child);
    }
    return -1;
  }

  std::vector<Link> order;

 private:
  enum : uint8_t { kNew, kInFalse, kInTrue, kDone };
  const Forest<double>& forest_;
  std::vector<uint8_t> states_;
  std::vector<Link> path_;
};

template <class Element>
void permute(std::vector<Element>& values, const std::vector<Link>& order) {
  std::vector<Element> permuted(order.size());
  for (size_t i = 0; i < order.size(); ++i) permuted[i] = values[order[i]];
  values = std::move(permuted);
}

void permute_sets(Forest<double>& forest, const std::vector<Link>& order) {
  if (forest.set_offsets.size() == 1) return;
  std::vector<uint32_t> set_of_branch, offsets{0};
  uint32_t sets = 0;
  for (const uint8_t mode : forest.modes) set_of_branch.push_back(has_set(mode) ? sets++ : 0);
  std::vector<double> members;
  for (const Link branch : order) {
    if (!has_set(forest.modes[branch])) continue;
    const uint32_t* bounds = &forest.set_offsets[set_of_branch[branch]];
    members.insert(members.end(), forest.members.begin() + bounds[0],
                   forest.members.begin() + bounds[1]);
    offsets.push_back(uint32_t(members.size()));
  }
  forest.set_offsets = std::move(offsets);
  forest.members = std::move(members);
}

}  // namespace

Aggregation parse_aggregation(const char* attribute, std::string_view text) {
  return parse<Aggregation>(kAggregations, attribute, text);
}
Transform parse_transform(const char* attribute, std::string_view text) {
  return parse<Transform>(kTransforms, attribute, text);
}
Decision parse_decision(const char* attribute, std::string_view text) {
  return parse<Decision>(kDecisions, attribute, text);
}
const char* spelling(Aggregation aggregation) { return kAggregations[int(aggregation)]; }
const char* spelling(Transform transform) { return kTransforms[int(transform)]; }
const char* spelling(Decision decision) { return kDecisions[int(decision)]; }

void check_entry_count(std::string_view name, size_t count) {
  if (count > kMaxEntries)
    refuse(name, " has ", count, " entries, and the limit is ", kMaxEntries,
           "; split the ensemble");
}

int32_t checked_target_count(int64_t declared, size_t weight_count) {
  const int64_t limit = std::clamp<int64_t>(int64_t(weight_count), 1 << 16, kMaxEntries);
  if (declared < 1 || declared > limit)
    refuse("there are ", declared, " targets or classes; with ", weight_count,
           " weights there must be from 1 to ", limit);
  return int32_t(declared);
}

void validate(const Ensemble& ensemble) {
  validate_forest(ensemble.forest);
  validate_rules(ensemble.rules, size_t(ensemble.forest.target_count));
}

size_t columns_read(const Forest<double>& forest) {
  int32_t highest = -1;
  for (const int32_t feature : forest.features) highest = std::max(highest, feature);
  return size_t(int64_t(highest) + 1);
}

Link sort_branches(Forest<double>& forest) {
  Postorder walk(forest);
  for (auto root = forest.roots.rbegin(); root != forest.roots.rend(); ++root)
    if (const Link on_cycle = walk.visit(*root); on_cycle >= 0) return on_cycle;
  const std::vector<Link> order(walk.order.rbegin(), walk.order.rend());
  for (size_t branch = 0; branch < forest.features.size(); ++branch)
    if (const Link on_cycle = walk.visit(Link(branch)); on_cycle >= 0) return on_cycle;

  std::vector<Link> renumbered(forest.features.size());
  for (size_t i = 0; i < order.size(); ++i) renumbered[order[i]] = Link(i);
  permute_sets(forest, order);
  permute(forest.features, order);
  permute(forest.modes, order);
  permute(forest.thresholds, order);
  permute(forest.true_children, order);
  permute(forest.false_children, order);
  for (auto* links : {&forest.roots, &forest.true_children, &forest.false_children})
    for (Link& link : *links)
      if (link >= 0) link = renumbered[link];
  return -1;
}

}  // namespace ortcy::trees
