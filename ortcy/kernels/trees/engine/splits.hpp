// A forest's branches, reduced from eight modes to two: "above a cut" and "in a set".
#pragma once

#include <cstddef>
#include <optional>

#include "trees/engine/categories.hpp"
#include "trees/forest.hpp"

namespace ortcy::trees {

template <class T>
struct Splits {
  using Key = KeyOf<T>;

  // A feature as a split reads it: as it is, or truncated to a whole number.
  struct Source {
    int32_t feature;
    bool truncated;
    // A key for NaN that sends it the right way at every split, if there is one. There is for
    // scikit-learn, which sends it low, and for LightGBM, which by default reads it as 0.
    std::optional<Key> missing_key{};

    Key key_of_missing(bool high) const {
      return missing_key.value_or(high ? kHighestKey<T> : kLowestKey<T>);
    }
  };

  struct Split {
    Key cut;  // or an index into `sets`
    uint32_t source;
    Link low, high;  // high: above the cut, or in the set
    bool is_set;
    bool missing_is_high;

    bool asks_same(const Split& other) const {
      return cut == other.cut && source == other.source && is_set == other.is_set &&
             missing_is_high == other.missing_is_high;
    }
  };

  // What lies under a link, counting a shared branch once for each path to it.
  struct Extent {
    float leaves = 1;
    float depth = 0;        // of the deepest leaf
    float mean_depth = 0;   // if all leaves are equally likely
    float coin_depth = 0;   // if both children of a branch are
    bool symmetric = true;  // each level asks one question
  };

  // Each member once, as a category, and without NaN.
  struct Set {
    uint32_t categories;    // an index into `categories`
    uint32_t first, count;  // within `members`
  };

  explicit Splits(const Branches<T>& forest);
  // The splits of `whole` whose level is below `depth`. `stump` is the leaf that replaces the rest.
  Splits(const Splits& whole, const std::vector<int>& levels, int depth, Link stump);

  const Extent& extent(Link link) const { return extents[entry_of(link)]; }

  // Visits the categories that go high at a split with a set.
  template <class Visitor>
  void for_each_member(const Split& split, Visitor visit) const {
    const Set& set = sets[split.cut];
    for (size_t i = set.first; i < set.first + set.count; ++i) visit(members[i]);
    if (split.missing_is_high) visit(Categories<T>::kMissing);
  }

  std::vector<Source> sources;  // by feature
  std::vector<Split> splits;    // children before their parents
  std::vector<Extent> extents{Extent{}};
  std::vector<Link> roots;
  bool shares_branches = false;
  std::vector<Set> sets;
  std::vector<uint32_t> members;
  std::vector<Categories<T>> categories;  // one for each source that has sets
};

}  // namespace ortcy::trees
