#include "trees/engine/plane_program.hpp"

#include <map>

namespace ortcy::trees {
namespace {

constexpr size_t kMaxPlanes = 1 << 16;

uint32_t bits_to_count(size_t count) {
  uint32_t bits = 0;
  while ((size_t(1) << bits) < count) ++bits;
  return bits;
}

template <class T>
class StagePlanner {
 public:
  using Key = KeyOf<T>;
  using Stage = PlaneStage<T>;
  using PlaneIndex = typename Stage::PlaneIndex;
  using Test = typename Stage::Test;
  using Split = typename Splits<T>::Split;

  explicit StagePlanner(const Blueprint<T>& blueprint)
      : splits_(blueprint.splits), payloads_(blueprint.payloads) {}

  // Empty if these trees need too many planes.
  std::optional<Stage> plan(size_t first_tree, size_t end_tree) && {
    stage_.first_tree = first_tree;
    for (size_t tree = first_tree; tree < end_tree; ++tree) add_tree(splits_.roots[tree]);
    stage_.payloads.resize(stage_.payloads.size() + Stage::kTablePadding);
    if (!add_columns()) return std::nullopt;
    for (size_t i = 0; i < tests_.size(); ++i) stage_.branches[i].test = test_of(*tests_[i]);
    if (stage_.plane_count > kMaxPlanes) return std::nullopt;
    return std::move(stage_);
  }

 private:
  struct Use {
    std::vector<Key> cuts;
    size_t column = 0;
  };
  struct Visit {
    Link link;
    size_t first_leaf;
  };

  size_t leaf_count(Link link) const { return static_cast<size_t>(splits_.extent(link).leaves); }

  std::vector<Visit> breadth_first(Link root) const {
    std::vector<Visit> visits{{root, 0}};
    for (size_t i = 0; i < visits.size(); ++i) {
      const auto [link, first] = visits[i];
      if (link < 0) continue;
      const Split& split = splits_.splits[link];
      visits.push_back({split.low, first});
      visits.push_back({split.high, first + leaf_count(split.low)});
    }
    return visits;
  }

  void add_tree(Link root) {
    const uint32_t bits = bits_to_count(leaf_count(root));
    const bool symmetric = splits_.extent(root).symmetric;
    const size_t table = stage_.payloads.size(), earlier_branches = tests_.size();
    stage_.payloads.resize(table + (size_t(1) << bits));
    const auto place = [](size_t leaf) { return static_cast<uint16_t>(leaf * Stage::kPlaceScale); };
    for (const auto& [link, first] : breadth_first(root)) {
      if (link < 0) {
        stage_.payloads[table + (symmetric ? first : first ^ (first >> 1))] = payloads_[~link];
      } else if (!symmetric || first == 0) {
        const Split& split = splits_.splits[link];
        tests_.push_back(&split);
        stage_.branches.push_back({{},
                                   place(first),
                                   place(first + leaf_count(split.low)),
                                   place(first + leaf_count(link))});
      }
    }
    stage_.trees.push_back(
        {static_cast<uint32_t>(tests_.size() - earlier_branches), bits, symmetric});
  }

  bool add_columns() {
    size_t cut_count = 0;
    for (const Split* split : tests_) {
      Use& use = uses_[split->source];
      for_each_cut(*split, [&](Key cut) { use.cuts.push_back(cut); });
    }
    for (auto& [source, use] : uses_) {
      std::sort(use.cuts.begin(), use.cuts.end());
      use.cuts.erase(std::unique(use.cuts.begin(), use.cuts.end()), use.cuts.end());
      if (use.cuts.size() >= kMaxPlanes) return false;
      cut_count += use.cuts.size();
    }
    stage_.keeps_digits = cut_count > 32 * uses_.size() && 3 * cut_count > tests_.size();
    stage_.plane_count = 2;
    for (auto& [source, use] : uses_) {
      add_column(splits_.sources[source], use);
      if (stage_.plane_count > kMaxPlanes) return false;
    }
    stage_.search.resize(stage_.search.size() + Stage::kTablePadding);
    return true;
  }

  void add_column(typename Splits<T>::Source source, Use& use) {
    const uint32_t levels = bits_to_count(use.cuts.size() + 1);
    use.column = stage_.columns.size();
    stage_.columns.push_back({source, uint32_t(use.cuts.size()), levels,
                              uint32_t(stage_.search.size()), uint32_t(stage_.plane_count)});
    stage_.plane_count +=
        stage_.keeps_digits ? stage_.columns.back().digit_planes() : use.cuts.size();
    stage_.search.push_back(0);
    for (size_t span = size_t(1) << levels; span > 1; span /= 2)
      for (size_t k = span / 2 - 1; k < size_t(1) << levels; k += span)
        stage_.search.push_back(k < use.cuts.size() ? use.cuts[k] : kHighestKey<T>);
  }

  // Unless its feature has a missing_key, NaN ranks highest: it passes every cut and is in no set.
  // True if this split must send it the other way, which takes an XOR with the plane "is NaN".
  bool flips_missing(const Split& split) const {
    return !splits_.sources[split.source].missing_key && split.missing_is_high == split.is_set;
  }

  // The cuts at which the split's answer changes.
  template <class Visitor>
  void for_each_cut(const Split& split, Visitor visit) const {
    if (flips_missing(split)) visit(kHighestKey<T> - 1);
    if (!split.is_set) return visit(split.cut);
    const auto& set = splits_.sets[split.cut];
    for (size_t i = set.first; i < set.first + set.count; ++i) {
      const Key member = splits_.categories[set.categories].key(splits_.members[i]);
      visit(member - 1);
      visit(member);
    }
  }

  Test above(const Use& use, Key cut) const {
    const auto& column = stage_.columns[use.column];
    const size_t rank = std::lower_bound(use.cuts.begin(), use.cuts.end(), cut) - use.cuts.begin();
    if (!stage_.keeps_digits) return {PlaneIndex(column.first_plane + rank), 0};
    const size_t lows = column.low_planes();
    return {PlaneIndex(column.first_plane + rank % lows),
            PlaneIndex(column.first_plane + lows + rank / lows)};
  }

  Test test_of(const Split& split) {
    const Use& use = uses_[split.source];
    if (!split.is_set && !flips_missing(split)) return above(use, split.cut);
    std::vector<Test> terms;
    for_each_cut(split, [&](Key cut) { terms.push_back(above(use, cut)); });
    std::sort(terms.begin(), terms.end());
    const auto [known, added] = combined_.try_emplace(terms, PlaneIndex(stage_.plane_count));
    if (added) {
      ++stage_.plane_count;
      stage_.term_counts.push_back(static_cast<uint32_t>(terms.size()));
      stage_.terms.insert(stage_.terms.end(), terms.begin(), terms.end());
    }
    return {known->second, 0};
  }

  const Splits<T>& splits_;
  const std::vector<Key>& payloads_;
  Stage stage_;
  std::vector<const Split*> tests_;  // one for each of the stage's branches
  std::map<uint32_t, Use> uses_;     // by source
  std::map<std::vector<Test>, PlaneIndex> combined_;
};

// Planes copy a shared branch, with its set, for each path to it. That must not multiply the work.
template <class T>
bool is_small_enough(const Splits<T>& splits) {
  std::vector<double> unshared;
  const auto size_below = [&](Link link) { return link < 0 ? 0 : unshared[link]; };
  double stored = 0, copied = 0;
  for (const Link root : splits.roots)
    if (splits.extent(root).leaves > PlaneStage<T>::kMaxLeaves) return false;
  for (const auto& split : splits.splits) {
    const double size = 1 + (split.is_set ? splits.sets[split.cut].count : 0);
    stored += size;
    unshared.push_back(size + size_below(split.low) + size_below(split.high));
  }
  for (const Link root : splits.roots) copied += size_below(root);
  return copied <= 4 * stored;
}

}  // namespace

template <class T>
std::optional<std::vector<PlaneStage<T>>> plan_stages(const Blueprint<T>& blueprint) {
  if (!is_small_enough(blueprint.splits)) return std::nullopt;
  const size_t tree_count = blueprint.splits.roots.size();
  std::vector<PlaneStage<T>> stages;
  for (size_t first = 0, span = tree_count; first < tree_count;) {
    const size_t end = std::min(first + span, tree_count);
    if (auto stage = StagePlanner<T>(blueprint).plan(first, end)) {
      stages.push_back(std::move(*stage));
      first = end;
    } else if (end - first > 1) {
      span = (end - first + 1) / 2;
    } else {
      return std::nullopt;
    }
  }
  return stages;
}

template std::optional<std::vector<PlaneStage<float>>> plan_stages(const Blueprint<float>&);
template std::optional<std::vector<PlaneStage<double>>> plan_stages(const Blueprint<double>&);

}  // namespace ortcy::trees
