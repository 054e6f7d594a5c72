#include "trees/engine/splits.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "common/isa.hpp"

namespace ortcy::trees {
namespace {

// Translates one branch at a time. The links that it returns are still the forest's.
template <class T>
class Translator {
 public:
  using Key = KeyOf<T>;
  using Split = typename Splits<T>::Split;

  Translator(const Branches<T>& forest, Splits<T>& result)
      : forest_(forest), result_(result), parents_(forest.modes.size() + 1) {
    for (const auto* links : {&forest.roots, &forest.true_children, &forest.false_children})
      for (const Link link : *links) {
        uint8_t& count = parents_[entry_of(link)];
        count += count < 2;
      }
    for (size_t branch = 0; branch < forest.modes.size(); ++branch)
      if (mode(branch) >= kMember) branches_with_sets_.push_back(static_cast<Link>(branch));
  }

  Split translate(Link branch) {
    return mode(branch) >= kEq ? translate_set(branch) : translate_cut(branch);
  }

  ORTCY_INLINE Split translate_cut(Link branch) {
    const uint8_t kind = mode(branch);
    const Link yes = forest_.true_children[branch], no = forest_.false_children[branch];
    const T threshold = forest_.thresholds[branch];
    const bool flagged = forest_.modes[branch] & kMissingGoesTrue;
    const bool high_is_true = kind == kGt || kind == kGte;
    Key cut = to_key(threshold, Key(0)) - (kind == kLt || kind == kGte);
    // With a threshold of NaN, every number takes the false child.
    if (std::isnan(threshold)) cut = high_is_true ? kHighestKey<T> - 1 : kLowestKey<T>;
    return high_is_true ? Split{cut, source(branch), no, yes, false, flagged}
                        : Split{cut, source(branch), yes, no, false, !flagged};
  }

  // Whether each branch is reached, comes before its children, and becomes one split.
  bool keeps_branches() const {
    bool keeps = true;
    for (size_t branch = 0; branch < forest_.modes.size(); ++branch)
      keeps &= (parents_[entry_of(Link(branch))] > 0) & (mode(branch) < kEq) &
               (uint32_t(forest_.true_children[branch]) > branch) &
               (uint32_t(forest_.false_children[branch]) > branch);
    return keeps;
  }

  // Neighbouring sources should read neighbouring memory.
  void sort_sources() {
    std::vector<std::pair<uint64_t, uint32_t>> order(sources_.begin(), sources_.end());
    std::sort(order.begin(), order.end());
    std::vector<uint32_t> renumbered(order.size());
    for (const auto& [name, number] : order) {
      renumbered[number] = static_cast<uint32_t>(result_.sources.size());
      result_.sources.push_back({static_cast<int32_t>(name / 2), name % 2 == 1});
    }
    for (Split& split : result_.splits) split.source = renumbered[split.source];
  }

 private:
  uint8_t mode(size_t branch) const { return forest_.modes[branch] & kModeMask; }

  uint32_t source(Link branch) {
    const uint64_t name =
        uint64_t(forest_.features[branch]) * 2 + (mode(branch) == kMemberTruncated);
    auto& [recent_name, number] = recent_[name % recent_.size()];
    if (std::exchange(recent_name, name + 1) != name + 1)
      number = sources_.try_emplace(name, static_cast<uint32_t>(sources_.size())).first->second;
    return number;
  }

  // Converters write a set as a chain of equality tests that share their true child.
  bool continues_chain(Link branch, Link next) const {
    return next >= 0 && parents_[entry_of(next)] == 1 && mode(branch) != kNeq &&
           mode(next) == mode(branch) && forest_.features[next] == forest_.features[branch] &&
           forest_.true_children[next] == forest_.true_children[branch];
  }

  uint32_t categories_of(Link branch) {
    const auto [found, added] =
        categories_.try_emplace(source(branch), static_cast<uint32_t>(result_.categories.size()));
    if (added)
      result_.categories.emplace_back(forest_.features[branch], mode(branch) == kMemberTruncated);
    return found->second;
  }

  // Adds to the newest set.
  void collect_members(Link branch) {
    Categories<T>& categories = result_.categories[result_.sets.back().categories];
    const T *first = &forest_.thresholds[branch], *last = first + 1;
    if (mode(branch) >= kMember) {
      const auto& owners = branches_with_sets_;
      const size_t k = std::lower_bound(owners.begin(), owners.end(), branch) - owners.begin();
      first = forest_.members.data() + forest_.set_offsets[k];
      last = forest_.members.data() + forest_.set_offsets[k + 1];
    }
    for (; first != last; ++first) {
      if (std::isnan(*first)) continue;
      const uint32_t category = categories.add(to_key(*first, Key(0)));
      if (category >= last_set_.size()) last_set_.resize(2 * category);
      if (std::exchange(last_set_[category], result_.sets.size()) == result_.sets.size()) continue;
      result_.members.push_back(category);
      ++result_.sets.back().count;
    }
  }

  Split translate_set(Link branch) {
    const Key index = static_cast<Key>(result_.sets.size());
    result_.sets.push_back({categories_of(branch), uint32_t(result_.members.size()), 0});
    bool flagged = false;
    for (;; branch = forest_.false_children[branch]) {
      collect_members(branch);
      flagged |= (forest_.modes[branch] & kMissingGoesTrue) != 0;
      if (!continues_chain(branch, forest_.false_children[branch])) break;
    }
    const Link yes = forest_.true_children[branch], no = forest_.false_children[branch];
    return mode(branch) == kNeq ? Split{index, source(branch), yes, no, true, false}
                                : Split{index, source(branch), no, yes, true, flagged};
  }

  const Branches<T>& forest_;
  Splits<T>& result_;
  std::vector<uint8_t> parents_;  // how many each branch has: 0, 1 or "several"
  std::vector<Link> branches_with_sets_;
  std::unordered_map<uint64_t, uint32_t> sources_;
  std::array<std::pair<uint64_t, uint32_t>, 512> recent_{};  // a cache of it, by name plus 1
  std::unordered_map<uint32_t, uint32_t> categories_;        // by source
  std::vector<size_t> last_set_;  // by category: the last set that held it, counted from 1
};

template <class T>
void find_missing_keys(Splits<T>& splits) {
  // For each source, the range of keys that sends NaN the right way at every split: above the
  // first of the pair, and at most the second.
  std::vector<std::pair<KeyOf<T>, KeyOf<T>>> bounds(splits.sources.size(),
                                                    {kLowestKey<T>, kHighestKey<T>});
  for (const auto& split : splits.splits) {
    auto& [floor, ceiling] = bounds[split.source];
    if (split.is_set) {
      floor = kHighestKey<T>;
    } else {
      const KeyOf<T> for_floor[] = {kLowestKey<T>, split.cut},
                     for_ceiling[] = {split.cut, kHighestKey<T>};
      floor = std::max(floor, for_floor[split.missing_is_high]);
      ceiling = std::min(ceiling, for_ceiling[split.missing_is_high]);
    }
  }
  for (size_t i = 0; i < bounds.size(); ++i)
    if (bounds[i].first < bounds[i].second) splits.sources[i].missing_key = bounds[i].second;
}

template <class T>
ORTCY_INLINE typename Splits<T>::Extent join(const Splits<T>& forest, Link low_link,
                                             Link high_link) {
  constexpr float kBeyondAnyUse = 1e30f;  // sharing can double the paths at every level
  const auto &low = forest.extent(low_link), &high = forest.extent(high_link);
  const float leaves = low.leaves + high.leaves, share = low.leaves / leaves;
  bool symmetric =
      low.symmetric & high.symmetric & (low.leaves == high.leaves) & (leaves < kBeyondAnyUse);
  for (; symmetric & (low_link >= 0);
       low_link = forest.splits[low_link].low, high_link = forest.splits[high_link].low)
    symmetric = forest.splits[low_link].asks_same(forest.splits[high_link]);
  return {std::min(leaves, kBeyondAnyUse), 1 + std::max(low.depth, high.depth),
          1 + share * low.mean_depth + (1 - share) * high.mean_depth,
          1 + (low.coin_depth + high.coin_depth) / 2, symmetric};
}

template <class T, class Renumber>
ORTCY_INLINE void append(Splits<T>& result, const typename Splits<T>::Split& split,
                         Renumber renumber) {
  const Link low = renumber(split.low), high = renumber(split.high);
  // Assigned in place, for a copy of a struct that was just written would wait for each field.
  result.splits.emplace_back() = {split.cut, split.source, low,
                                  high,      split.is_set, split.missing_is_high};
  auto& extent = result.extents.emplace_back();
  extent = join(result, low, high);
}

// Several times faster than a search, where the translator keeps the branches.
template <class T>
void translate_backwards(const Branches<T>& forest, Translator<T>& translator, Splits<T>& result) {
  const Link last = Link(forest.modes.size()) - 1;
  const auto renumber = [&](Link link) {
    return link ^ ((link ^ Link(uint32_t(last) - link)) & ~(link >> 31));
  };
  for (Link branch = last; branch >= 0; --branch)
    append(result, translator.translate_cut(branch), renumber);
  for (const Link root : forest.roots) result.roots.push_back(renumber(root));
}

template <class T>
void translate_depth_first(const Branches<T>& forest, Translator<T>& translator,
                           Splits<T>& result) {
  constexpr Link kUnseen = std::numeric_limits<Link>::max();
  std::vector<Link> placed(forest.modes.size(), kUnseen);
  const auto renumber = [&](Link link) { return link < 0 ? link : placed[link]; };
  std::vector<std::pair<Link, typename Splits<T>::Split>> path;
  const auto descend = [&](Link link) {
    if (renumber(link) != kUnseen) return false;
    path.emplace_back(link, translator.translate(link));
    return true;
  };
  for (const Link root : forest.roots) {
    descend(root);
    while (!path.empty()) {
      auto [branch, split] = path.back();
      if (descend(split.low) || descend(split.high)) continue;
      path.pop_back();
      placed[branch] = static_cast<Link>(result.splits.size());
      append(result, split, renumber);
    }
    result.roots.push_back(renumber(root));
  }
}

}  // namespace

template <class T>
Splits<T>::Splits(const Branches<T>& forest) {
  Translator<T> translator(forest, *this);
  splits.reserve(forest.modes.size());
  extents.reserve(forest.modes.size() + 1);
  members.reserve(forest.members.size());
  translator.keeps_branches() ? translate_backwards(forest, translator, *this)
                              : translate_depth_first(forest, translator, *this);
  size_t links = std::count_if(roots.begin(), roots.end(), [](Link root) { return root >= 0; });
  for (const Split& split : splits) links += (split.low >= 0) + (split.high >= 0);
  shares_branches = links > splits.size();
  translator.sort_sources();
  find_missing_keys(*this);
}

template <class T>
Splits<T>::Splits(const Splits& whole, const std::vector<int>& levels, int depth, Link stump)
    : sources(whole.sources),
      sets(whole.sets),
      members(whole.members),
      categories(whole.categories) {
  std::vector<Link> placed(levels.size(), stump);
  const auto renumber = [&](Link link) { return link < 0 ? link : placed[link]; };
  for (size_t link = 0; link < levels.size(); ++link) {
    if (levels[link] >= depth) continue;
    placed[link] = static_cast<Link>(splits.size());
    append(*this, whole.splits[link], renumber);
  }
  for (const Link root : whole.roots) roots.push_back(renumber(root));
}

template struct Splits<float>;
template struct Splits<double>;

}  // namespace ortcy::trees
