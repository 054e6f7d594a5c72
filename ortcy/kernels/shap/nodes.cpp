#include "shap/nodes.hpp"

#include <limits>

#include "common/refuse.hpp"
#include "trees/ensemble.hpp"

namespace ortcy::shap {
namespace {

using namespace trees;

struct Fork {
  Question question;
  Link passing, failing;
};

class Reader {
 public:
  explicit Reader(const Forest<double>& forest)
      : forest_(forest), is_taken_(forest.modes.size() + forest.leaf_offsets.size()) {
    uint32_t sets = 0;
    for (const uint8_t mode : forest.modes) set_numbers_.push_back(has_set(mode) ? sets++ : 0);
  }

  void take(Link link) {
    const size_t place = link < 0 ? forest_.modes.size() + size_t(~link) : size_t(link);
    if (is_taken_[place]) refuse("its trees share a node, which so lies on several paths");
    is_taken_[place] = true;
  }

  Fork fork_at(Link branch) {
    Fork fork = lone_fork(branch);
    if (mode_of(branch) != kEq) return fork;
    while (fork.failing >= 0 && mode_of(fork.failing) == kEq &&
           forest_.features[fork.failing] == fork.question.column &&
           forest_.true_children[fork.failing] == fork.passing) {
      take(fork.failing);
      const Fork next = lone_fork(fork.failing);
      for (const double member : next.question.values) fork.question.values.push_back(member);
      fork.question.missing_passes |= next.question.missing_passes;
      fork.failing = next.failing;
    }
    return fork;
  }

 private:
  uint8_t mode_of(Link branch) const { return forest_.modes[branch] & kModeMask; }

  Fork lone_fork(Link branch) const {
    constexpr double kLowest = -std::numeric_limits<double>::infinity();
    const uint8_t mode = mode_of(branch);
    const double threshold = forest_.thresholds[branch];
    const bool missing_goes_true = (forest_.modes[branch] & kMissingGoesTrue) || mode == kNeq;
    // It starts as the empty set, which is right for a threshold that no number can pass.
    Fork fork{{forest_.features[branch], Asks::InSet, {}, missing_goes_true},
              forest_.true_children[branch],
              forest_.false_children[branch]};
    Question& question = fork.question;
    if (has_set(mode)) {
      if (mode == kMemberTruncated) question.asks = Asks::InSetOnceTruncated;
      const uint32_t* bounds = &forest_.set_offsets[set_numbers_[branch]];
      for (uint32_t i = bounds[0]; i < bounds[1]; ++i)
        if (!std::isnan(forest_.members[i])) question.values.push_back(forest_.members[i]);
      return fork;
    }
    const bool is_number = !std::isnan(threshold), is_strict = mode == kLt || mode == kGte;
    if (is_number && !(is_strict && threshold == kLowest)) {
      if (mode != kEq && mode != kNeq) question.asks = Asks::AtMost;
      question.values = {is_strict ? std::nextafter(threshold, kLowest) : threshold};
    }
    if (mode == kNeq || (is_number && (mode == kGt || mode == kGte))) {
      std::swap(fork.passing, fork.failing);
      question.missing_passes = !missing_goes_true;
    }
    return fork;
  }

  const Forest<double>& forest_;
  std::vector<uint32_t> set_numbers_;
  std::vector<bool> is_taken_;
};

}  // namespace

Nodes::Nodes(const Forest<double>& forest, const std::vector<double>& covers) : offsets{0} {
  Reader reader(forest);
  for (const Link root : forest.roots) {
    all.push_back({root, 0, {}, 0});
    for (size_t i = offsets.back(); i < all.size(); ++i) {
      const Link link = all[i].link;
      reader.take(link);
      if (link < 0) continue;
      Fork fork = reader.fork_at(link);
      const uint32_t next = uint32_t(all.size());
      all[i] = {link, uint32_t(questions.size()), {next, next + 1}, 0};
      all.push_back({fork.passing, 0, {}, 0});
      all.push_back({fork.failing, 0, {}, 0});
      questions.push_back(std::move(fork.question));
    }
    offsets.push_back(uint32_t(all.size()));
  }
  for (size_t i = covers.empty() ? 0 : all.size(); i--;) {
    Node& node = all[i];
    node.cover = node.is_leaf() ? covers[~node.link]
                                : all[node.children[0]].cover + all[node.children[1]].cover;
    if (!(node.cover >= 0 && std::isfinite(node.cover)))
      refuse("a node has the cover ", node.cover, "; pass some typical rows as `background`");
  }
}

std::map<int32_t, Nodes::Weights> Nodes::weights_by_target(const Forest<double>& forest,
                                                           size_t tree) const {
  std::map<int32_t, Weights> by_target;
  for (uint32_t i = offsets[tree]; i < offsets[tree + 1]; ++i) {
    if (!all[i].is_leaf()) continue;
    const uint32_t* bounds = &forest.leaf_offsets[~all[i].link];
    for (uint32_t k = bounds[0]; k < bounds[1]; ++k) {
      const double weight = forest.leaf_weights[k];
      if (!std::isfinite(weight)) refuse("a leaf has the value ", weight);
      by_target[forest.leaf_targets[k]].push_back({i, weight});
    }
  }
  return by_target;
}

}  // namespace ortcy::shap
