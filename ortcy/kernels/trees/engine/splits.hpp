// A forest's branches, reduced from eight modes to two: "above a cut" and "in a set".
#pragma once

#include <cstddef>
#include <optional>

#include "trees/engine/keys.hpp"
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
    float mean_depth = 0;
    bool symmetric = true;  // each level asks one question
  };

  explicit Splits(const Forest<T>& forest);

  Extent extent(Link link) const { return link < 0 ? Extent{} : extents[link]; }

  std::vector<Source> sources;  // by feature
  std::vector<Split> splits;    // children before their parents
  std::vector<Extent> extents;
  std::vector<Link> roots;
  std::vector<std::vector<Key>> sets;  // each sorted, without NaN
};

}  // namespace ortcy::trees
